import pytest

from bench.core.chat import Finish, Settings
from bench.server.context import context_findings
from bench.server.errors import TooLongError
from bench.server.info import ServerInfo
from bench.testing.events import CHAT, delta, error, event
from bench.testing.sockets import Answer
from tests.server.asking import reply, user

# Each server's words, for a context of {c}, a prompt of {p} and {m} tokens asked for.
REFUSALS = {
    "vLLM 0.9": "This model's maximum context length is {c} tokens. However, you requested {t} tokens "
    "({p} in the messages, {m} in the completion).",
    "vLLM 0.20": "This model's maximum context length is {c} tokens. However, you requested {m} output "
    "tokens and your prompt contains at least {least} input tokens.",
    "SGLang": "Requested token count exceeds the model's maximum context length of {c} tokens. You requested "
    "a total of {t} tokens: {p} tokens from the input messages and {m} tokens for the completion.",
    "no numbers": "context_length_exceeded",
}


def refusing(server, name, prompt):
    def answer(body):
        most = body.get("max_tokens", 0)
        if prompt + most + (name == "SGLang") <= 4096:
            return reply("Hi")
        return error(400, REFUSALS[name].format(c=4096, p=prompt, m=most, t=prompt + most, least=4097 - most))

    server.routes[CHAT] = answer


@pytest.mark.parametrize(
    ("name", "limit"), [("vLLM 0.9", 3996), ("SGLang", 3995), ("vLLM 0.20", None), ("no numbers", None)]
)
def test_token_limit_shrinks_to_what_the_context_leaves(server, name, limit):
    refusing(server, name, prompt=100)
    assert server.ask().content == "Hi"
    assert server.asked[-1].get("max_tokens") == limit


@pytest.mark.parametrize("name", REFUSALS)
def test_refused_prompt_is_too_long(server, name):
    refusing(server, name, prompt=5000)
    with pytest.raises(TooLongError, match="--max-model-len"):
        server.ask()
    assert len(server.asked) <= 2


def test_known_context_bounds_the_token_limit(server):
    server.routes["/v1/models"] = Answer({"data": [{"id": "m", "max_model_len": 1000}]})
    server.ask(user("word " * 100))
    assert server.asked[0]["max_tokens"] == 900


def test_context_that_fills_during_the_reply_truncates_it(server):
    server.routes[CHAT] = Answer([delta("So"), event({"error": "context length exceeded"})])
    assert server.ask().finish is Finish.LENGTH


def test_request_too_large_for_a_proxy(server):
    server.routes[CHAT] = Answer(b"<title>413</title>", 413)
    with pytest.raises(TooLongError, match="client_max_body_size"):
        server.ask()


def cut_prompts(server, count, lengths, *, litellm=False):
    """Which of the prompts, of these lengths in words, are found cut. A word is a token."""
    if litellm:
        server.routes["/health/liveliness"] = Answer(b'"I\'m alive!"')
    server.routes[CHAT] = lambda body: reply(
        "Hi", prompt_tokens=count(len(body["messages"][0]["content"].split()))
    )

    async def work(client):
        found = []
        for length in lengths:
            try:
                await client.ask(user("word " * length), Settings())
            except TooLongError:
                found.append(length)
        return found

    return server.use(work)


LENGTHS = [10, 300, 512, 1000, 1024, 1030, 2000, 2048, 2100, 3000, 3100, 9000, 700]


@pytest.mark.parametrize("litellm", [False, True])
@pytest.mark.parametrize(
    ("count", "cut"),
    [
        (lambda words: min(words + 5, 2048), [2048, 2100, 3000, 3100, 9000]),
        (lambda words: words + 5 if words < 2050 else 1026, [2100, 3000, 3100, 9000]),
        (lambda words: words, []),
        (lambda words: 1024, []),
        (lambda words: 10, []),
        (lambda words: 0, []),
    ],
    ids=["cut to the context", "cut to half", "never cut", "constant", "small constant", "no count"],
)
def test_silent_cut_is_found_without_knowing_the_context(server, count, cut, litellm):
    assert cut_prompts(server, count, LENGTHS, litellm=litellm) == cut


def test_cut_to_an_odd_size_is_found_at_once_behind_litellm(server):
    assert cut_prompts(server, lambda words: min(words, 2900), LENGTHS, litellm=True) == [3000, 3100, 9000]
    assert len(server.asked) <= len(LENGTHS) + 8


@pytest.mark.parametrize("context", [None, 2048])
def test_prompt_that_just_has_the_length_of_a_half_cut_is_not_cut(server, context):
    server.routes["/v1/models"] = Answer({"data": [{"id": "m", "max_model_len": context}]})
    # A word is two tokens here, so the count of words gives no cut away.
    lengths = [900, 1300, 513, 1300]
    assert cut_prompts(server, lambda n: 2 * n if n <= 1024 else 1026, lengths, litellm=True) == [1300, 1300]


def test_ordinary_counts_cost_no_extra_request(server):
    lengths = [20, 300, 900, 250, 5000, 5000, 1024]
    assert cut_prompts(server, lambda words: words, lengths) == []
    assert len(server.asked) == len(lengths)


@pytest.mark.parametrize(
    ("context", "words"),
    [
        (None, ""),
        (32768, ""),
        (12000, ""),
        (4096, "leaves about 2,066 for the reply"),
        (2000, "Items that do not fit will fail"),
    ],
)
def test_findings_name_the_setting(context, words):
    info = ServerInfo(software="Ollama", context_size=context)
    findings = context_findings(info, iter([user("Hi"), user("word " * 2000)]), Settings())
    assert [words in text and "OLLAMA_CONTEXT_LENGTH=18432" in text for text in findings] == [True] * bool(
        words
    )
