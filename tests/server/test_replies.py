"""Replies that look sound and are not, and the reverse."""

import pytest

from bench.core.chat import Finish, Settings
from bench.server.errors import BrokenReplyError, EmptyReplyError, TooLongError
from bench.testing.events import CHAT, DONE, delta, error, event, usage
from bench.testing.sockets import Answer
from tests.server.asking import HELLO, in_turn, listing, reply, user

EMPTY = Answer([delta("", finish="stop"), usage(3, 0), DONE])


def limits(server):
    return [body["max_tokens"] for body in server.asked]


@pytest.mark.parametrize(
    "answer",
    [
        EMPTY,
        Answer([delta(finish="length"), usage(0, 0), DONE]),
        Answer([delta(role="assistant"), delta(finish="stop")]),
        Answer([delta(finish="stop"), usage(3, 0), DONE], headers={"x-litellm-version": "1"}),
        Answer({"choices": [{"message": {"content": None, "tool_calls": []}, "finish_reason": "stop"}]}),
    ],
)
def test_a_reply_without_a_token_is_the_servers_fault(server, answer):
    server.routes[CHAT] = answer
    with pytest.raises(EmptyReplyError):
        server.ask()


def test_a_model_that_ends_at_once_has_replied(server):
    server.routes[CHAT] = reply("")
    answer = server.ask()
    assert (answer.content, answer.finish, len(server.asked)) == ("", Finish.STOP, 1)


@pytest.mark.parametrize("told", [4096, None])
def test_a_limit_past_the_context_is_lowered_and_remembered(server, told, caplog):
    server.routes["/v1/models"] = listing(max_model_len=told)

    def answer(body):
        tokens = len(body["messages"][0]["content"].split()) + 20
        return reply("Hi", prompt_tokens=tokens) if tokens + body["max_tokens"] <= 4096 else EMPTY

    server.routes[CHAT] = answer

    async def work(client):
        await client.ask(HELLO, Settings())
        await client.describe()
        server.seen.clear()
        return [(await client.ask(user("word " * words), Settings())).content for words in (5, 1500, 3500)]

    assert server.use(work) == ["Hi"] * 3
    assert [limit > least for limit, least in zip(limits(server), (4000, 2000, 100), strict=True)] == [
        True
    ] * 3
    assert ["4,096 tokens" in message for message in caplog.messages] == [True]


def test_empty_replies_that_pass_by_themselves_lower_no_limit(server):
    server.routes[CHAT] = in_turn(EMPTY, EMPTY, reply("short", finish="length"), reply("whole"))

    async def work(client):
        return [(await client.ask(HELLO, Settings())).content for _ in range(2)]

    assert server.use(work) == ["whole", "whole"]
    assert limits(server)[-2:] == [16384, 16384]


@pytest.mark.parametrize("context", [None, 65536])
def test_a_limit_that_is_known_to_fit_is_not_blamed(server, context):
    server.routes["/v1/models"] = listing(max_model_len=context)
    server.routes[CHAT] = in_turn(*[reply("Hi")] * (not context), EMPTY)

    async def work(client):
        for _ in range(2):
            await client.ask(HELLO, Settings())

    with pytest.raises(EmptyReplyError):
        server.use(work)
    assert set(limits(server)) == {16384}


@pytest.mark.parametrize(
    ("chunks", "counted", "finish"),
    [
        (5, 19, Finish.STOP),
        (5, 20, Finish.LENGTH),
        (5, 23, Finish.LENGTH),
        (5, 200, Finish.STOP),
        (19, None, Finish.STOP),
        (20, None, Finish.LENGTH),
    ],
)
def test_stop_with_the_whole_limit_used_is_truncation(server, chunks, counted, finish):
    counts = [usage(3, counted)] if counted else []
    server.routes[CHAT] = Answer([*(delta(f" {n}") for n in range(chunks)), delta(finish="stop"), *counts])
    assert server.ask(max_tokens=20).finish is finish


def test_stop_at_a_limit_that_had_to_shrink_is_truncation(server):
    refusal = error(400, "maximum context length is 10 tokens. Your request has 8 input tokens")
    server.routes[CHAT] = in_turn(refusal, reply("a", "b"))
    assert server.ask().finish is Finish.LENGTH


@pytest.mark.parametrize(
    "words",
    [
        "The model produced output that does not match the expected peg-native format",
        "Failed to parse input at pos 13: the context length of an invalid API key, with a seed",
    ],
)
@pytest.mark.parametrize("text", ["The answer is (B).", "", None])
def test_a_parser_that_fails_twice_gives_the_text_that_arrived(server, words, text):
    failure = error(500, words)
    server.routes[CHAT] = failure if text is None else Answer([delta(text), event(failure.body)])
    answer = server.ask()
    assert (answer.content, answer.parser_failed, answer.finish) == (text or "", True, Finish.STOP)
    assert len(server.asked) == 2


def test_a_parser_that_fails_once_costs_nothing(server):
    server.routes[CHAT] = in_turn(error(500, "Failed to parse input at pos 0"), reply("Hi"))
    assert server.ask().model_dump(include={"content", "parser_failed"}) == {"content": "Hi"}


BANNER = [
    event({"choices": [{"delta": {"reasoning_content": text}}]})
    for text in ("━━━━━\n", "llama-swap loading model: m\n", ".", "\nDone! (3.20s)\n", "━━━━━\n", " \n")
]


@pytest.mark.parametrize("thinking", ["", "Hm ━━━━━"])
def test_llama_swaps_banner_is_no_part_of_the_reply(server, thinking):
    server.routes[CHAT] = Answer([*BANNER, delta(reasoning_content=thinking), *reply("Hi").body])
    answer = server.ask()
    assert (answer.reasoning, answer.content) == (thinking, "Hi")


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        (
            b'{"error":{"code":400,"message":"request (9 tokens) exceeds the context size (8 tokens)"}}',
            TooLongError,
        ),
        (b"unable to start process: upstream command exited prematurely\n", BrokenReplyError),
        (delta(finish="stop"), EmptyReplyError),
    ],
)
@pytest.mark.parametrize("lines", [3, 6])
def test_llama_swaps_banner_alone_is_no_reply(server, rest, kind, lines):
    server.routes[CHAT] = Answer([*BANNER[:lines], rest])
    with pytest.raises(kind):
        server.ask()
