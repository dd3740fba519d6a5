import socket
from contextlib import ExitStack

import pytest

from tests.server.asking import Plain
from tests.server.captures import pages_of


@pytest.fixture
def start_server():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Plain(**options))


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def like(server):
    """Give the server the pages that were captured from a real one."""

    def like(kind):
        server.routes |= pages_of(kind)
        return server

    return like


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
