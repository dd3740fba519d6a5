"""The estimator, on synthetic time stamps."""

from itertools import accumulate, cycle, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.server.stream import Chunk, StreamParser, Usage
from bench.speed.sample import time_reply
from tests.server.captures import Capture

WORDS = (" a", " remarkable", " ferry", ",", " in", " circumstances")


def reply(sizes, *, rate=50.0, ttft=0.5, words=WORDS, thinking=0, finish="length", times=None, **usage):
    """Chunks of `sizes` tokens, each sent when its last token is made, after an early role chunk."""
    tokens = cycle(words)
    times = times or [ttft + (made - sizes[0]) / rate for made in accumulate(sizes)]
    chunks = [Chunk(100, 100.001)]
    for index, (size, at) in enumerate(zip(sizes, times, strict=True)):
        field = "reasoning" if index < thinking else "content"
        chunks.append(Chunk(100, 100 + at, **{field: "".join(islice(tokens, size))}))
    counts = Usage(**{"prompt_tokens": 1000, "completion_tokens": sum(sizes)} | usage)
    return [*chunks, Chunk(100, 200, finish_reason=finish), Chunk(100, 201, usage=counts)]


@pytest.mark.parametrize("rate", [20, 200, 2000])
@pytest.mark.parametrize("thinking", [0, 3, 1000])
@pytest.mark.parametrize(
    "sizes",
    [[1] * 128, [8] * 16, [3] * 43, [32] + [1] * 96, [1] + [8] * 16, [5, 1, 2, 7] * 9],
    ids=["single", "eights", "threes", "large-first", "small-first", "mixed"],
)
def test_all_three_figures_are_exact(sizes, rate, thinking):
    sample = time_reply(reply(sizes, rate=rate, thinking=thinking), "")
    assert sample.generation_tokens_per_s == pytest.approx(rate)
    assert sample.ttft_s == pytest.approx(0.5)
    assert sample.prompt_tokens_per_s == pytest.approx(2000)
    assert not sample.estimated


@pytest.mark.parametrize("words", [("x",), ("日本", "語"), (" w12",), ("tok.",)])
def test_text_without_ordinary_words(words):
    sample = time_reply(reply([16] + [4] * 28, words=words), "")
    assert sample.generation_tokens_per_s == pytest.approx(50, rel=0.01)


@given(st.lists(st.integers(1, 12), min_size=20, max_size=60), st.floats(5, 2000))
def test_any_chunking_gives_the_true_rate(sizes, rate):
    assert time_reply(reply(sizes, rate=rate), "").generation_tokens_per_s == pytest.approx(rate)


@given(
    st.lists(st.tuples(st.text(max_size=5), st.floats(0, 10)), max_size=30),
    st.none() | st.builds(Usage, *[st.none() | st.integers(0, 500)] * 4),
    st.floats(0, 1),
)
def test_any_stream_gives_a_valid_sample_or_none(events, usage, round_trip_s):
    times = accumulate(gap for _, gap in events)
    chunks = [Chunk(0, at, text, usage=usage) for (text, _), at in zip(events, times, strict=True)]
    assert (time_reply(chunks, "", round_trip_s) is None) == (not any(text for text, _ in events))


def test_bursts_of_single_tokens_do_not_inflate_the_rate():
    times = [0.5 + (index // 16) * 16 / 50 + (index % 16) * 0.0002 for index in range(128)]
    sample = time_reply(reply([1] * 128, times=times), "")
    assert sample.generation_tokens_per_s == pytest.approx(50)
    assert sample.first_tokens == 16


def test_the_end_of_text_token_is_not_timed():
    sample = time_reply(reply([1] * 20, finish="stop", completion_tokens=21), "")
    assert sample.generation_tokens_per_s == pytest.approx(50)


@pytest.mark.parametrize(
    "times",
    [
        [3.0] * 128,
        [3 + index * 0.00015 for index in range(128)],
        [3.0] * 60 + [3.04] * 68,
        [3.0] * 120 + [3.5] * 8,
    ],
    ids=["one-read", "event-by-event", "reader-held-up", "a-late-tail"],
)
def test_a_buffered_stream_gives_no_rates(times):
    sample = time_reply(reply([1] * 128, times=times), "")
    assert (sample.buffered, sample.generation_tokens_per_s, sample.prompt_tokens_per_s) == (True, None, None)


def test_a_short_reply_is_not_called_buffered():
    sample = time_reply(reply([1]), "")
    assert (sample.buffered, sample.generation_tokens_per_s) == (False, None)
    assert sample.prompt_tokens_per_s == pytest.approx(2000)


def test_cached_tokens_and_the_network_are_not_prompt_processing():
    sample = time_reply(reply([1] * 32, cached_tokens=24), "", round_trip_s=0.1)
    assert sample.prompt_tokens_per_s == pytest.approx(976 / 0.4)
    assert sample.ttft_s == pytest.approx(0.5)


@pytest.mark.parametrize("size", [1, 4])
def test_without_usage_the_counts_are_estimates(size):
    sample = time_reply(reply([size] * 32)[:-1], "x" * 4700)
    assert (sample.estimated, sample.prompt_tokens, sample.completion_tokens) == (True, 1000, 32 * size)
    assert sample.generation_tokens_per_s == pytest.approx(50)


def test_hidden_thinking_does_not_inflate_the_rate():
    sample = time_reply(reply([1] * 32, completion_tokens=132, reasoning_tokens=100), "")
    assert sample.generation_tokens_per_s == pytest.approx(50)
    assert (sample.hidden_tokens, sample.prompt_tokens_per_s) == (100, None)


def test_streamed_thinking_is_not_hidden():
    assert time_reply(reply([4] * 32, thinking=10, reasoning_tokens=40), "").hidden_tokens == 0


@pytest.mark.parametrize(
    ("capture", "first_text", "expected"),
    [
        ("llama.cpp/chat_stream_multibyte", 1, {"chunks": 8, "completion_tokens": 14, "cached_tokens": 3}),
        ("llama.cpp/chat_stream_no_usage", 1, {"estimated": True}),
        ("ollama/chat_stream_usage", 0, {"completion_tokens": 24, "cached_tokens": None}),
        ("litellm/cache_2_hit", 1, {"prompt_tokens": 183, "cached_tokens": 182}),
        ("litellm/backend_without_usage", 1, {"chunks": 4}),
    ],
)
def test_real_streams(capture, first_text, expected):
    body = Capture(capture).body.encode()
    parser, events = StreamParser(), body.split(b"\n\n")
    chunks = [chunk for at, event in enumerate(events, 1) for chunk in parser.feed(event + b"\n\n", at)]
    sample = time_reply(chunks, "")
    assert sample.ttft_s == first_text + 1
    assert sample.model_dump(include=set(expected)) == expected


def test_thinking_that_is_hidden_and_undeclared_does_not_inflate_the_rate():
    sample = time_reply(reply([1] * 32, completion_tokens=500), "")
    assert sample.generation_tokens_per_s == pytest.approx(50)
    assert (sample.estimated, sample.hidden_tokens, sample.prompt_tokens_per_s) == (True, 468, None)


@pytest.mark.parametrize(
    ("size", "count", "doubtful"),
    [(1, 64, False), (1, 70, False), (8, 512, False), (1, 48, True), (1, 300, True)],
)
def test_a_count_that_fits_badly_with_the_text_is_doubtful(size, count, doubtful):
    assert time_reply(reply([size] * 64, completion_tokens=count), "").doubtful == doubtful


@pytest.mark.parametrize("before", [20, 100])
def test_a_stall_does_not_make_a_burst_of_the_tokens_before_it(before):
    times = [0.5 + index / 100 + 5 * (index >= before) for index in range(128)]
    sample = time_reply(reply([1] * 128, times=times), "")
    assert sample.generation_tokens_per_s == pytest.approx(127 / 6.27)


def test_a_short_reply_that_was_not_streamed_gives_no_prompt_speed():
    whole = Chunk(0, 1, "It was a dark night.", usage=Usage(512, 6), whole=True)
    sample = time_reply([whole], "")
    assert (sample.buffered, sample.prompt_tokens_per_s) == (True, None)


def with_silent_end(size, text_tokens, silent, *, wait=1.0, finish="length"):
    """At 100 tokens/s. The finish comes after `wait` times the time of the silent tokens."""
    *chunks, _, counts = reply(
        [size] * (text_tokens // size), rate=100, completion_tokens=text_tokens + silent
    )
    return [*chunks, Chunk(100, chunks[-1].arrived_at + wait * silent / 100, finish_reason=finish), counts]


@pytest.mark.parametrize("finish", ["length", "stop"])
@pytest.mark.parametrize(("size", "text", "silent"), [(1, 80, 48), (4, 80, 48), (1, 125, 3), (1, 8, 504)])
def test_last_tokens_without_text_are_timed_to_the_finish(size, text, silent, finish):
    sample = time_reply(with_silent_end(size, text, silent, finish=finish), "")
    assert sample.generation_tokens_per_s == pytest.approx(100)
    assert sample.prompt_tokens_per_s == pytest.approx(2000)
    assert (sample.doubtful, sample.estimated) == (False, False)


@pytest.mark.parametrize(("wait", "doubtful"), [(0, True), (0.3, True), (1, False), (2.5, True)])
def test_a_wait_for_the_finish_that_silent_tokens_explain_only_in_part_is_doubtful(wait, doubtful):
    assert time_reply(with_silent_end(1, 80, 30, wait=wait), "").doubtful == doubtful


@pytest.mark.parametrize(("silent", "doubtful"), [(0, False), (2, False), (20, True), (48, True)])
def test_first_tokens_without_text_make_the_rate_doubtful(silent, doubtful):
    assert time_reply(reply([1] * 100, rate=100, completion_tokens=100 + silent), "").doubtful == doubtful
