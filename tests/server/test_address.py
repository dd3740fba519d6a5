import logging
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.core.errors import InputError
from bench.server.address import parse_address
from bench.server.discovery import resolve_addresses
from bench.testing.events import error
from bench.testing.sockets import Answer


@pytest.mark.parametrize(
    "typed",
    [
        "http://localhost:9999/v1",
        "http://localhost:9999",
        "http://localhost:9999/",
        "http://localhost:9999//v1/",
        "http://localhost:9999/v1/v1",
        "http://localhost:9999/v1/chat/completions/",
        "http://localhost:9999/chat/completions",
        "http://localhost:9999/v1/models",
        "http://localhost:9999/api/chat",
        "http://localhost:9999/#/chat/1",
        "http://me:secret@localhost:9999/v1?key=secret-too",
        "HTTP://LocalHost:9999/V1",
        ' "localhost:9999/v1"\r\n',
        "localhost:9999",
        ":9999",
        "9999",
    ],
)
def test_url_as_people_type_it(typed):
    assert parse_address(typed).url == "http://localhost:9999/v1"


@pytest.mark.parametrize(
    ("typed", "url", "local"),
    [
        ("127.0.0.2:1", "http://127.0.0.2:1/v1", True),
        ("0.0.0.0:1", "http://0.0.0.0:1/v1", True),
        ("[::1]:1", "http://[::1]:1/v1", True),
        ("llm.localhost", "http://llm.localhost/v1", True),
        ("localhost.example.test:443", "https://localhost.example.test:443/v1", False),
        ("https://example.test/llm", "https://example.test/llm/v1", False),
        ("example.test/v1beta/openai/", "http://example.test/v1beta/openai", False),
        ("gpu_box:1/api/v3", "http://gpu_box:1/api/v3", False),
    ],
)
def test_other_hosts_and_paths(typed, url, local):
    address = parse_address(typed)
    assert (address.url, address.local) == (url, local)


@pytest.mark.parametrize(
    "typed",
    ["", "http://", "ftp://a", "a:port", "a:99999", "a b", "http//a:1", "http:/a", "[::1", "a..b", "a\x1b"],
)
def test_unreadable_url_is_refused(typed):
    with pytest.raises(InputError, match="--base-url"):
        parse_address(typed)


@pytest.mark.parametrize("typed", ["me:hunter2@a:port", "http://me:12/hunter2@a", "a:port?key=hunter2"])
def test_refusal_does_not_show_credentials(typed):
    with pytest.raises(InputError) as raised:
        parse_address(typed)
    assert "hunter2" not in str(raised.value)


@given(
    st.lists(st.sampled_from([*"/:@?#[]%.1aé", "http://", "/v1", "/models", "::1", "\udc80"])).map("".join)
)
def test_normal_form_stays_as_it_is(typed):
    with suppress(InputError):
        url = parse_address(typed).url
        assert "@" not in url
        assert resolve_addresses([url])[0].url == url


def test_credentials_are_in_no_text():
    address = parse_address("me:p%40ss-word@example.test?token=t0ps3cret", "sk-123456")
    assert repr(address) == "Address(url='http://example.test/v1')"
    echoed = f"p@ss-word p%40ss-word t0ps3cret sk-123456 {address.authorization}"
    assert address.redact(echoed) == "*** *** *** *** Basic ***"
    assert parse_address("example.test", "x").redact("max context, key x") == "max context, key ***"


def test_typed_urls_come_first_then_the_variables_in_order(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "bench")
    monkeypatch.setenv("OPENAI_BASE_URL", "me:hunter2@c.test")
    assert resolve_addresses([], ports=[])[0].url == "http://c.test/v1"
    assert caplog.messages == ["Using the server at http://c.test/v1, from OPENAI_BASE_URL."]
    monkeypatch.setenv("BENCH_BASE_URL", "b.test")
    assert resolve_addresses([], ports=[])[0].url == "http://b.test/v1"
    assert [address.url for address in resolve_addresses(["a.test", "a.test/v1/"])] == ["http://a.test/v1"]


def test_key_variables(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    assert resolve_addresses(["a.test"])[0].authorization == "Bearer theirs"
    monkeypatch.setenv("BENCH_API_KEY", " ours\r\n")
    assert resolve_addresses(["a.test"])[0].authorization == "Bearer ours"
    monkeypatch.setenv("BENCH_API_KEY", "“ours”")
    with pytest.raises(InputError, match="BENCH_API_KEY holds a character"):
        resolve_addresses(["a.test"])


def test_search_takes_the_first_chat_server_and_keeps_the_openai_key(
    start_server, closed_port, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "bench")
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    website, loading, other = start_server(), start_server(), start_server()
    website.routes["/v1/models"] = Answer(b"<html>")
    loading.routes["/v1/models"] = error(503, "Loading model")
    [found] = resolve_addresses([], ports=[closed_port, website.port, loading.port, other.port])
    assert (found.url, found.authorization) == (f"http://localhost:{loading.port}/v1", None)
    assert found.url in caplog.messages[0]
    assert f"localhost:{other.port}" in caplog.messages[1]
    assert not any("authorization" in seen.headers for seen in website.seen + loading.seen + other.seen)


def test_search_finds_litellm_that_fails_without_its_key(server):
    server.routes["/v1/models"] = Answer(b"Internal Server Error", 500)
    server.routes["/health/liveliness"] = Answer(b'"I\'m alive!"')
    assert resolve_addresses([], ports=[server.port])[0].url == f"http://localhost:{server.port}/v1"


def test_search_that_finds_nothing_names_the_ports(closed_port):
    with pytest.raises(InputError, match=f"{closed_port}.*--base-url"):
        resolve_addresses([], ports=[closed_port])
