import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bench.server import stream
from bench.server.stream import Usage
from bench.testing.events import DONE, delta, event, usage
from tests.server.parsing import check_any_body, in_pieces, parse

FIELDS = (
    "choices delta message content reasoning reasoning_content finish_reason index usage prompt_tokens "
    "completion_tokens prompt_tokens_details cached_tokens timings error code detail text thinking "
    "tool_calls function arguments name id model cache_n"
)
texts = st.text(st.characters(exclude_categories=()) | st.sampled_from("\n\r\u2028\x85 :"), max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)
scraps = st.sampled_from(
    [b"data:", b"\n", b"\r", b"\n\n", b"{", b" ", b"event: error", b"\xef\xbb\xbf", DONE]
)


@settings(max_examples=200)
@given(
    words=st.lists(st.text(max_size=6), max_size=6),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    space=st.sampled_from(["", " "]),
    indent=st.sampled_from([None, 1]),
    between=st.sampled_from(
        ["", "\n", " \n", ": ping\n\n", "id: 7\nevent: message\nretry: 5\n", "data:\n\n"]
    ),
    start=st.sampled_from(["", "\ufeff", "  \n"]),
    ascii_only=st.booleans(),
    size=st.integers(1, 50),
)
def test_text_survives_any_framing_and_any_split(
    words, newline, space, indent, between, start, ascii_only, size
):
    body = start
    for word in words:
        value = json.dumps(
            {"choices": [{"delta": {"content": word}}]}, indent=indent, ensure_ascii=ascii_only
        )
        body += between + "".join(f"data:{space}{line}\n" for line in value.split("\n")) + "\n"
    chunks, error = parse(*in_pieces(body.replace("\n", newline).encode(), size))
    assert ([chunk.content for chunk in chunks], error) == (words, None)


@settings(max_examples=200)
@given(
    st.lists(values.map(event) | scraps | st.binary(max_size=4), max_size=6).map(b"".join), st.integers(1, 9)
)
@example(b"data: " + b"[" * 100_000 + b"\n\n", 4096)
@example(b'data: {"usage":{"prompt_tokens":' + b"9" * 5000 + b"}}\n\n", 4096)
@example(b"3\x1d", 1)
@example(b" \xef\xbb\xbf{}", 1)
def test_any_body_is_read_the_same_however_it_is_split(body, size):
    check_any_body(body, size)


@given(st.data())
def test_body_cut_short_never_shows_a_finish(data):
    body = delta("Hi") + delta("!", finish="stop").rstrip()
    chunks, _ = parse(body[: data.draw(st.integers(0, len(body) - 1))])
    assert not any(chunk.finish_reason for chunk in chunks)


WHOLE = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(WHOLE).encode(),
        b" \n \n" + json.dumps(WHOLE, indent=2).encode(),
        delta("H").removeprefix(b"data: ") + delta("i").removeprefix(b"data: "),
        delta("H")[:-1] + delta("i")[:-1],
        delta("H") + b"data: ping\n\n" + b"event: ping\ndata: 12:00 UTC\n\n" + delta("i"),
        delta("Hi") + DONE + delta(" again") + b"junk",
        delta([{"type": "text", "text": "H"}, {"type": "image"}, {"type": "text", "text": "i"}]),
        delta("Hi") + event({"choices": [{"index": 1, "delta": {"content": "another choice"}}]}),
        event({"error": None, "choices": [{"delta": {"content": "Hi"}}]}),
    ],
)
def test_unusual_body_is_read(body):
    chunks, error = parse(body)
    assert ("".join(chunk.content for chunk in chunks), error) == ("Hi", None)


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning": "Hm"},
        {"reasoning_content": "Hm"},
        {"reasoning": "Hm", "reasoning_content": "Hm"},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]},
    ],
)
def test_thinking_is_kept_apart_and_read_once(fields):
    [chunk], _ = parse(delta(**fields))
    assert (chunk.reasoning, chunk.content) == ("Hm", "")


@pytest.mark.parametrize(
    "rest",
    [
        event({"error": {"message": "no"}}),
        event({"error": "no"}),
        event({"object": "error", "message": "no"}),
        event({"choices": [{"error": {"message": "no"}, "finish_reason": "stop"}]}),
        b"event: error\ndata: no\n\n",
        b'error: {"message": "no"}\n\n',
        b'{"error": {"message": "no"}}',
        b'data: {"choices": [{"del\n\n' + delta("lost a chunk", finish="stop"),
        b"<html>Bad Gateway</html>\n",
    ],
)
def test_error_after_text_ends_the_stream(rest):
    chunks, error = parse(delta("Hi") + rest)
    assert [chunk.content for chunk in chunks] == ["Hi"]
    assert error


def test_counts_of_zero_mean_not_counted():
    chunks, _ = parse(usage(0, 0) + usage(5, 0) + usage("5", -1))
    assert [chunk.usage for chunk in chunks] == [None, Usage(5, 0), None]


@pytest.mark.parametrize("piece", [b"data: xxxx", b"data: [\n"])
def test_endless_event_is_refused(piece, monkeypatch):
    monkeypatch.setattr(stream, "MAX_EVENT_BYTES", 1000)
    assert "an event of more than" in str(parse(*[piece] * 1000)[1])
