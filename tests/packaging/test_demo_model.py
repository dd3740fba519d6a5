"""The model's download and conversion, with a tiny model on a server of the test's own."""

import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest

from bench.core.errors import BenchError
from bench.demo import model

WIDTH, HEADS = 32, 4
# Row i holds i - 16, which bfloat16 keeps exactly.
ROWS = np.repeat(np.arange(-16, 16, dtype=np.float32)[:, None], WIDTH, axis=1)
CONFIG = {
    **dict.fromkeys(["hidden_size", "intermediate_size", "max_position_embeddings"], WIDTH),
    **dict.fromkeys(["num_attention_heads", "num_key_value_heads"], HEADS),
    **dict.fromkeys(["num_hidden_layers", "bos_token_id", "eos_token_id"], 1),
    "vocab_size": 3,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e5,
}
TOKENIZER = {
    "model": {"vocab": {"aa": 2, "a": 0, "<end>": 1}, "merges": ["a a"]},
    "added_tokens": [{"content": "<end>"}],
}


def safetensors(tensors):
    header, data = {"__metadata__": {}}, b""
    for name, values in tensors.items():
        halves = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        header[name] = {"shape": values.shape, "data_offsets": [len(data), len(data) + len(halves)]}
        data += halves
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The folder from which HF_ENDPOINT serves the model's files."""
    attention = {f"model.layers.0.self_attn.{kind}_proj.weight": ROWS for kind in "qkv"}
    files = {
        "config.json": json.dumps(CONFIG).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
        "model.safetensors": safetensors(attention | {"model.norm.weight": ROWS[:, 0].copy()}),
    }
    folder = tmp_path / "hub" / model.REPOSITORY / "resolve" / model.REVISION
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
        monkeypatch.setitem(model.SHA256, name, hashlib.sha256(content).hexdigest())
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "hub")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_the_converted_file_holds_what_llama_cpp_expects(published):
    reader = gguf.GGUFReader(model.ensure_model())
    tensors = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in reader.tensors}
    assert tensors["output_norm.weight"].tolist() == list(range(-16, 16))
    assert tensors["blk.0.attn_v.weight"] == pytest.approx(ROWS, abs=0.01)
    for kind in "qk":
        rows = tensors[f"blk.0.attn_{kind}.weight"][:10, 0] + 16
        assert rows == pytest.approx([0, 4, 1, 5, 2, 6, 3, 7, 8, 12], abs=0.01)
    assert reader.fields["tokenizer.ggml.tokens"].contents() == ["a", "<end>", "aa"]
    assert reader.fields["tokenizer.ggml.token_type"].contents() == [1, 3, 1]


def test_only_the_converted_file_is_kept_and_it_is_made_once(published):
    path = model.ensure_model()
    (published / "config.json").unlink()
    assert model.ensure_model() == path
    assert list(path.parent.iterdir()) == [path]


def test_a_file_that_differs_from_its_pin_is_refused_and_not_kept(published):
    weights = published / "model.safetensors"
    good = weights.read_bytes()
    weights.write_bytes(good[:-1] + b"!")
    with pytest.raises(BenchError, match=r"model\.safetensors .* differs from its pin"):
        model.ensure_model()
    weights.write_bytes(good)
    assert gguf.GGUFReader(model.ensure_model()).tensors
