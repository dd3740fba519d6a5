"""The whole suite, on the real data."""

import json

import pytest

from bench.core.enums import Profile
from bench.suite.loader import choose_tasks, load_suite
from bench.tasks.prepared import load_tasks
from bench.testing.server import FakeModel, Script
from tests.support import recorded

CHOICE_TASKS = ("mmlu_pro", "gpqa_diamond_gen", "musr_gen", "mmlu_prox_de", "include_de_gen")


def run_on(bench, script, *arguments, **options):
    with FakeModel(script) as model:
        done = bench("run", "--model", "fake", "--base-url", model.url, "--json", *arguments, **options)
    return done, model.requests


def test_a_model_that_knows_the_answers_gets_full_marks(bench, mirror):
    tasks = ["--task", ",".join([*CHOICE_TASKS, "omni_math_gen"])]
    rows = map(json.loads, bench("items", "--answers", *tasks).stdout.splitlines())
    replies = {
        row["messages"][-1]["content"]: (
            "The answer is (%s)" if row["task"] in CHOICE_TASKS else r"\boxed{%s}"
        )
        % row["answer"]
        for row in rows
    }
    scores = json.loads(run_on(bench, lambda request: Script(replies[request.prompt]), *tasks)[0].stdout)
    assert [scores["tasks"][task]["score"] for task in CHOICE_TASKS] == [100] * 5
    assert scores["tasks"]["omni_math_gen"]["score"] >= 99
    assert scores["caveats"][0].startswith("mmlu_pro, mmlu_prox_de, include_de_gen: unpinned data")


@pytest.mark.docker
def test_a_silent_model_gets_zero_with_no_answer_on_every_item(bench, mirror):
    scores = json.loads(run_on(bench, lambda _: Script())[0].stdout)
    assert (scores["overall"]["score"], len(scores["tasks"])) == (0, 9)
    assert all(task["no_answer"] == task["n"] > 0 for task in scores["tasks"].values())


def test_unpinned_data_is_refused_before_any_request(bench, mirror):
    done, requests = run_on(bench, lambda _: Script(), env={"BENCH_ALLOW_UNPINNED": "0"}, status=2)
    assert ("differs from its pin" in done.stderr, requests) == (True, [])


def test_recorded_replies_get_the_official_verdicts(bench, shared, mirror):
    path = shared / "replies/ifbench/allenai-sample.jsonl.gz"
    bench("import", path, "--task", "ifbench", "--name", "real")
    rows = map(json.loads, bench("show", "real", "--items").stdout.splitlines())
    official = {row["id"]: row["reference_correct"] for row in recorded(path)}
    assert {row["id"]: row["outcome"] == "correct" for row in rows} == official


def lm_eval_samples(tmp_path, docs, replies):
    """Rows in the form of lm-eval 0.4.13, which logs each sample once for each filter."""
    rows = [
        {"doc_id": number, "doc": doc, "resps": [reply], "filter": name}
        for name in ("strict-match", "flexible-extract")
        for number, (doc, reply) in enumerate(zip(docs, replies, strict=True))
    ]
    (tmp_path / "samples.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return ["import", "samples.jsonl", "--name", "old", "--json", "--task"]


def test_lm_evals_own_order_of_options_is_what_a_letter_means(bench, mirror, tmp_path):
    suite = load_suite("v2b")
    [gpqa] = load_tasks(suite, choose_tasks(suite, ["gpqa_diamond_gen"]))
    docs = []
    for item in gpqa.sample(Profile.QUICK, 2):
        theirs = "ABCD"[("ABCD".index(item.key["letter"]) + 1) % 4]
        question = item.messages[0]["content"].partition("\n\n(A)")[0]
        docs.append(
            {"Record ID": item.id, "Question": question, "choices": [*"wxyz"], "answer": f"({theirs})"}
        )
    command = lm_eval_samples(tmp_path, docs, [[f"The answer is {doc['answer']}"] for doc in docs])
    scores = json.loads(bench(*command, "gpqa_diamond_gen").stdout)
    assert (scores["tasks"]["gpqa_diamond_gen"]["n"], scores["tasks"]["gpqa_diamond_gen"]["score"]) == (
        2,
        100,
    )
    assert any("lm-eval's prompts" in caveat for caveat in scores["caveats"])


@pytest.mark.parametrize(
    ("task", "reply", "message"),
    [
        ("ifeval", ["Hello"], "another question than item 1000"),
        ("ifeval", [["-1.5", "False"]], "likelihoods"),
        ("gpqa_diamond_gen", ["Hello"], "not a sample of gpqa_diamond_gen"),
        ("musr_gen", ["Hello"], "can be imported for"),
    ],
)
def test_samples_that_cannot_be_ours_are_refused(bench, mirror, tmp_path, task, reply, message):
    command = lm_eval_samples(tmp_path, [{"key": 1000, "prompt": "Say hello."}], [reply])
    assert message in bench(*command, task, status=2).stderr


def test_lm_evals_replies_that_break_off_before_the_thinking_ends_have_no_answer(bench, mirror, tmp_path):
    suite = load_suite("v2b")
    [gpqa] = load_tasks(suite, choose_tasks(suite, ["gpqa_diamond_gen"]))
    docs = [
        {"Record ID": item.id, "Question": "", "choices": [*"wxyz"], "answer": "(A)"}
        for item in gpqa.sample(Profile.QUICK, 5)
    ]
    replies = [["Hm.</think>The answer is (A)."], *[["Perhaps the answer is (A). But"]] * 4]
    scores = json.loads(bench(*lm_eval_samples(tmp_path, docs, replies), "gpqa_diamond_gen").stdout)
    task = scores["tasks"]["gpqa_diamond_gen"]
    assert (task["correct"], task["no_answer"], task["truncated"]) == (1, 4, 4)
