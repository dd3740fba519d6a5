import socket

import pytest

from tests.server.fake import Fake


@pytest.fixture
def start_server():
    started = []

    def start():
        started.append(Fake())
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def closed_port():
    """A port that is ours, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def _no_detours(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "bench_loopback_host"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
