"""Only the right model's replies count, and only sound ones."""

import json

import pytest

from bench.runner import weights
from bench.testing.server import FakeModel, Script
from bench.testing.sockets import Answer
from tests.runner import tiny

Q8, Q2 = "fake-Q8_0.gguf", "fake-Q2_K.gguf"
EMPTY = Script(completion_tokens=0)


def shown(bench, name="fake"):
    return json.loads(bench("show", name, "--json").stdout)


@pytest.mark.parametrize("how", ["restart", "in place", "in place, checked often"])
@pytest.mark.parametrize("after", [30, tiny.QUICK - 1])
def test_replies_of_swapped_weights_never_count(run, bench, model, monkeypatch, how, after):
    def script(request):
        if len(model.requests) == after + 1:
            model.restart(weights=Q2) if how == "restart" else setattr(model, "weights", Q2)
        return (tiny.right if model.weights == Q8 else tiny.wrong)(request, seconds=0.02)

    monkeypatch.setattr(weights, "CHECK_EVERY_S", 0.05 if "often" in how else 60)
    model.script = script
    done = run(status=2)
    assert (Q8 in done.stderr, Q2 in done.stderr, done.scores["overall"]) == (True, True, None)
    assert all(task["correct"] == task["n"] - task["pending"] for task in shown(bench)["tasks"].values())
    if "often" in how:
        assert sum(task["correct"] for task in done.scores["tasks"].values()) >= 10
    model.restart(weights=Q8)
    assert run().scores["overall"]["score"] == 100


def test_a_swap_costs_no_reply_of_an_earlier_command(run, model):
    run("--limit", 10)

    def script(request):
        model.weights = Q2
        return tiny.wrong(request)

    model.script = script
    assert [task["correct"] for task in run(status=2).scores["tasks"].values()] == [10, 10]


def test_the_other_server_takes_over_from_one_that_swaps(run, model):
    def script(request):
        model.weights = Q2
        return tiny.wrong(request)

    model.script = script
    with FakeModel(lambda request: tiny.right(request, seconds=0.01)) as other:
        done = run("--base-url", other.url)
    assert (done.scores["overall"]["score"], "other weights" in done.stderr) == (100, True)


def test_a_model_that_is_no_longer_listed_gives_no_replies(run, bench, model):
    def script(request):
        if len(model.requests) == 20:
            model.name = "another"
        return (tiny.right if model.name == "fake" else tiny.wrong)(request, model="fake")

    model.script = script
    done = run("--patience", 0.2, status=1)
    assert ("does not list the model" in done.stderr, done.scores["overall"]) == (True, None)
    model.name = "fake"
    assert run().scores["overall"]["score"] == 100


@pytest.mark.parametrize("after", [0, 20])
def test_a_reply_that_names_another_model_stops_the_run(run, model, after):
    model.script = lambda request: (
        tiny.wrong(request, model="other") if model.requests[after:] else tiny.right(request)
    )
    stderr = run(status=2).stderr
    assert ("'other'" in stderr, "'fake'" in stderr) == (True, True)
    model.script = tiny.right
    assert run().scores["overall"]["score"] == 100


def test_a_server_that_comes_back_with_less_context_is_reported(run, model, tmp_path):
    def script(request):
        if len(model.requests) == 20:
            model.restart(context_size=6553)
        return tiny.right(request)

    model.script = script
    assert "context was 65536 tokens and is now 6553" in run().stderr
    assert json.loads((tmp_path / "results/tiny/fake/run.json").read_text())["server"]["context_size"] == 6553


@pytest.mark.parametrize(
    ("last", "empty"),
    [(1, EMPTY), (3, EMPTY), (28, EMPTY), (28, Script()), (3, Script("\n", completion_tokens=2))],
)
def test_a_server_that_turns_to_empty_replies_stops_the_run(run, model, last, empty):
    model.script = lambda request: empty if model.requests[tiny.QUICK - last :] else tiny.right(request)
    done = run(status=1)
    assert (done.scores["overall"], "the fault is the server's" in done.stderr) == (None, True)
    assert not any(task["no_answer"] for task in done.scores["tasks"].values())
    model.script = tiny.right
    assert run().scores["overall"]["score"] == 100


def test_many_items_with_empty_replies_are_the_servers_fault_however_often_one_resumes(run, model):
    model.script = lambda request: EMPTY if int(tiny.asked(request)[1]) % 5 == 0 else tiny.right(request)
    for _ in range(3):
        scores = run(status=1).scores
        assert (scores["overall"], [task["no_answer"] for task in scores["tasks"].values()]) == (None, [0, 0])
    model.script = tiny.right
    assert run().scores["overall"]["score"] == 100


@pytest.mark.parametrize("tokens", [0, 1])
def test_a_model_that_says_nothing_to_one_prompt_has_no_answer(run, model, tokens):
    model.script = lambda request: (
        Script(completion_tokens=tokens) if tiny.asked(request) == ("german", "3") else tiny.right(request)
    )
    done = run()
    assert (done.scores["tasks"]["german"]["no_answer"], done.scores["tasks"]["german"]["score"]) == (1, 95)
    # The progress line counts the item as failed until the run's end shows that it is the only one.
    assert [line for line in done.stderr.splitlines() if "failed" in line and "Items:" not in line] == []


def test_system_text_goes_into_the_users_message_where_the_template_has_no_role_for_it(run, model, tmp_path):
    model.script = lambda request: (
        Script(fault="no_system") if request.body["messages"][0]["role"] == "system" else tiny.right(request)
    )
    assert run("--system", "Be brief.").scores["overall"]["score"] == 100
    assert model.requests[-1].prompt.startswith("Be brief.")
    assert json.loads((tmp_path / "results/tiny/fake/run.json").read_text())["system_in_user"]


def test_a_parser_error_after_every_reply_still_gives_a_verdict(run, model):
    model.script = lambda request: tiny.right(
        request, fault="parser" if tiny.asked(request)[1] == "3" else None
    )
    assert run("--task", "german").scores["tasks"]["german"]["score"] == 100
    assert len(model.requests) <= 20 + 2


@pytest.mark.parametrize(
    "cut",
    [
        Script("So the answer is (A). But", finish="length"),
        Script("So the answer is (A). But", "So the answer is (A). But", finish="length"),
    ],
    ids=["only as content", "as both"],
)
def test_cut_thinking_that_arrives_as_content_is_no_answer(run, model, verdicts, cut):
    model.script = lambda request: (
        cut if tiny.asked(request)[1] == "0" else tiny.right(request, reasoning="Hm.")
    )
    assert run("--task", "german").scores["thinking"] == {"server": "field"}
    assert [row["outcome"] for row in verdicts("fake", "--truncated")] == ["no_answer"]


def test_verdicts_do_not_depend_on_the_order_of_the_tasks(run, bench, model, verdicts):
    def script(request):
        if tiny.asked(request)[0] == "german":
            return Script(f"{tiny.right(request).content} But", finish="length")
        return Script(f"Let me see.</think>{tiny.right(request).content}")

    model.script = script
    for name, tasks in (("one", ("german", "letters")), ("other", ("letters", "german"))):
        scores = [run("--name", name, "--task", task).scores for task in tasks][-1]
        assert (scores["tasks"]["german"]["score"], scores["thinking"]) == (0, {"server": "template"})
    assert verdicts("one") == verdicts("other")
    assert "the template opens it" in bench("show", "one").stdout


@pytest.mark.parametrize("order", [("letters", "german"), ("german", "letters")])
def test_each_import_has_its_own_way_of_thinking(bench, tmp_path, order):
    tiny.write_suite(tmp_path)
    rows = {
        "letters": [{"id": n, "reply": f"Hm.</think>Answer: {'ABCD'[n % 4]}"} for n in range(60)],
        "german": [
            {"id": n, "reply": f"Answer: {'ABCD'[n % 4]}.", "finish_reason": "length"} for n in range(20)
        ],
    }
    for task in order:
        (tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, rows[task])))
        bench(
            "import", "r.jsonl", "--task", task, "--name", "made", "--suite", "tiny.toml", "--profile", "full"
        )
    scores = json.loads(bench("score", "made", "--json").stdout)
    assert (scores["overall"]["score"], scores["thinking"]) == (100, {"file:letters": "template"})


def test_unknown_markers_are_warned_of(run, model):
    model.script = lambda request: Script(f"<|ponder|>Hm.<|/ponder|> {tiny.right(request).content}")
    done = run("--limit", 2)
    assert ("<|ponder|>" in done.scores["warnings"][0], "--redo all" in done.stderr) == (True, True)


def test_score_never_replaces_a_whole_result_from_a_part_of_its_replies(run, bench, tmp_path):
    scores = run().scores
    path = tmp_path / "results/tiny/fake/replies/german.jsonl"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:12]))
    (tmp_path / "r.jsonl").write_text('{"id": 0, "reply": "The answer is (A)."}')
    for command in (["score", "fake"], ["import", "r.jsonl", "--task", "german", "--name", "fake"]):
        assert "are not on this machine" in bench(*command, "--suite", "tiny.toml", status=2).stderr
    assert shown(bench) == scores
    assert "8 of its replies" in run().stderr


@pytest.mark.parametrize("words", [["show", "a"], ["list"], ["export"], ["compare", "a", "a"], ["publish"]])
def test_every_command_refuses_an_edited_overall_score(run, bench, tmp_path, words):
    run("--name", "a")
    path = tmp_path / "results/tiny/a/quick.json"
    scores = json.loads(path.read_text())
    scores["overall"]["score"] = 99
    path.write_text(json.dumps(scores))
    stderr = bench(*words, "--suite", "tiny.toml", status=1 if words == ["list"] else 2).stderr
    assert "overall score does not follow" in stderr


def test_an_option_given_twice_is_warned_of(run):
    stderr = run("-m", "fake", "--limit=1", "--limit", 2, "--task", "german", "--task", "letters").stderr
    assert "--model is given 2 times. Only the last one counts (fake)." in stderr
    assert ("--limit is given 2 times" in stderr, "--task is given" in stderr) == (True, False)


def test_no_error_of_zero_stands_beside_a_wide_interval(run, bench, model):
    model.script = lambda request: (tiny.right if tiny.asked(request)[0] == "german" else tiny.wrong)(request)
    assert run("--limit", 2).scores["overall"]["stderr"] == 0
    assert "± 0.0" not in bench("show", "fake").stdout + bench("list").stdout


def test_a_file_name_in_the_replies_must_stay_the_same_on_resuming(run, model):
    del model.routes["/props"]
    model.script = lambda request: tiny.right(request, model="/models/big.gguf")
    assert "name the model 'big'" in run("--limit", 2).stderr
    model.script = lambda request: tiny.wrong(request, model="/models/small.gguf")
    assert "small.gguf' answered" in run(status=2).stderr
    model.script = lambda request: tiny.right(request, model="/moved/big.gguf")
    assert run().scores["overall"]["score"] == 100


def test_a_restart_with_other_sampling_stops_a_run_that_relies_on_it(run, model):
    params = {"temperature": 0.6}
    model.routes["/props"] = lambda _: Answer({"default_generation_settings": {"params": params}})

    def script(request):
        if len(model.requests) == 20:
            params["temperature"] = 1.5
            model.restart()
        return tiny.right(request)

    model.script = script
    assert "the server's temperature (0.6, now 1.5)" in run("--sampling", "server", status=2).stderr


def test_cut_thinking_is_no_answer_also_where_the_model_thinks_only_now_and_then(run, model, verdicts):
    def script(request):
        number = int(tiny.asked(request)[1])
        cut = Script("So the answer is (A). But", finish="length")
        return tiny.right(request, reasoning="Hm." * (number % 3 == 0)) if number else cut

    model.script = script
    run("--task", "german")
    assert [row["outcome"] for row in verdicts("fake", "--truncated")] == ["no_answer"]


def test_compare_names_second_chances(run, bench, model):
    model.script = tiny.mixed
    run("--name", "a")
    run("--name", "b")
    model.script = tiny.right
    run("--name", "b", "--redo", "no_answer")
    assert "of b are second chances" in " ".join(bench("compare", "a", "b").stdout.split())
