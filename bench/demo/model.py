"""The demo's model: small enough for any machine, and real enough to get a few items right."""

import hashlib
import logging
import shutil
from functools import partial
from pathlib import Path

from bench.core.errors import BenchError
from bench.core.extras import require_extra
from bench.core.files import cache_dir
from bench.datasets import Progress
from bench.datasets.download import download, hf_endpoint

NAME = "SmolLM2-135M-Instruct"
REPOSITORY = f"HuggingFaceTB/{NAME}"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
SHA256 = {
    "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
    "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
}

_log = logging.getLogger("bench")


def ensure_model(progress: Progress | None = None) -> Path:
    """The model as a GGUF file in the cache, downloaded and converted if need be."""
    target = cache_dir() / "demo" / f"{NAME}-Q8_0.gguf"
    if target.exists():
        return target
    require_extra("gguf")
    from bench.demo.conversion import convert

    _log.info("Downloading %s (270 MB) and converting it, once.", REPOSITORY)
    source = target.with_name(REVISION)
    for name in SHA256:
        if not (source / name).exists():
            url = f"{hf_endpoint()}/{REPOSITORY}/resolve/{REVISION}/{name}"
            download(url, source / name, label=name, progress=progress, check=partial(_check, name))
    convert(source, source / target.name, NAME)
    (source / target.name).replace(target)
    shutil.rmtree(source)
    return target


def _check(name: str, path: Path) -> None:
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256[name]:
            raise BenchError(
                f"{name} of {REPOSITORY} differs from its pin.",
                "Check HF_ENDPOINT and any proxy, then run the command again.",
            )
