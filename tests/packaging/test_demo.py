import html
import json
import os
import shutil
import socket
import sys
from pathlib import Path

import httpx
import pytest

from bench.core.errors import BenchError
from bench.launch import llama_cpp as llama
from tests.support import unavailable

# Ready once it answers at all, and deaf to a polite request to end.
_STUBBORN_SERVER = """
import http.server, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[-1])), http.server.BaseHTTPRequestHandler).serve_forever()
"""


def program(folder, source):
    path = folder / "llama-server"
    path.with_suffix(".py").write_text(source)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"\n')
    path.chmod(0o755)
    return path


def assert_closed(base_url):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", httpx.URL(base_url).port))


@pytest.mark.llama
@pytest.mark.timeout(900)
def test_the_demo_scores_times_and_publishes_a_real_model(bench, tmp_path):
    model = os.environ.get("BENCH_TEST_MODEL")
    if not (model and shutil.which("llama-server")):
        unavailable("llama-server on PATH, and a GGUF file in BENCH_TEST_MODEL")
    done = bench("demo", "--gguf", model, "--limit", "1")

    assert [path.name for path in tmp_path.iterdir()] == ["demo"]
    (stored,) = (tmp_path / "demo/results/smoke").iterdir()
    assert json.loads((stored / "quick.json").read_text())["overall"] is not None
    assert (stored / "speed.json").exists()
    page = tmp_path / "demo/site/index.html"
    assert page.as_uri() in done.stdout
    assert Path(model).stem in html.unescape(page.read_text())
    assert_closed(json.loads((stored / "run.json").read_text())["base_urls"][0])


def test_the_server_is_stopped_on_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.setattr("bench.launch.process._STOP_TIMEOUT_S", 0.1)
    serving = llama.serving(program(tmp_path, _STUBBORN_SERVER), Path("m.gguf"), tmp_path / "log")
    with pytest.raises(KeyboardInterrupt), serving as base_url:
        raise KeyboardInterrupt
    assert_closed(base_url)


def test_a_server_that_does_not_start_is_quoted(tmp_path):
    serving = llama.serving(program(tmp_path, "exit('bad magic')"), Path("m.gguf"), tmp_path / "log")
    with pytest.raises(BenchError, match=r"(?s)did not load.*bad magic"), serving:
        pass


@pytest.fixture
def no_conda_forge(tmp_path, monkeypatch):
    async def fail(*_):
        raise RuntimeError("no route")

    monkeypatch.setattr(llama, "_install", fail)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_a_server_on_path_comes_first(tmp_path, no_conda_forge):
    on_path = program(tmp_path, "")
    assert llama.find_server() == on_path


def test_llama_cpp_python_is_the_last_resort(no_conda_forge, monkeypatch):
    monkeypatch.setattr(llama, "find_spec", lambda _: True)
    assert llama.find_server() is None
    monkeypatch.setattr(llama, "find_spec", lambda _: None)
    with pytest.raises(BenchError, match=r"no route.*llama-cpp-python"):
        llama.find_server()
