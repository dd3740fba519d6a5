"""The estimate of an unfinished run, and the budget."""

import json
import signal
import time

import pytest

from bench.analysis.estimate import Prefix, estimate
from bench.store.scores import ItemVerdict
from tests.runner import tiny

SLOW = {"seconds": 600, "chunks": 6000}


def verdicts_of(letters):
    outcomes = {"c": "correct", "w": "wrong", "f": "failed"}
    return [ItemVerdict(id=str(place), outcome=outcomes[letter]) for place, letter in enumerate(letters)]


def test_what_is_unknown_widens_the_interval_and_leaves_the_estimate():
    whole, going_on, failed = (
        estimate({"t": Prefix(verdicts_of(letters), goes_on)}, {"t": 1})
        for letters, goes_on in (("cw" * 10, False), ("cw" * 10, True), ("cw" * 10 + "fff", True))
    )
    assert {(each.score, each.n) for each in (whole, going_on, failed)} == {(50, 20)}
    assert failed.low < going_on.low < whole.low < whole.high < going_on.high < failed.high


@pytest.mark.parametrize("letters", ["", "c", "cf"])
def test_there_is_no_estimate_until_every_task_has_two_items(letters):
    prefixes = {"a": Prefix(verdicts_of("cwcw"), True), "b": Prefix(verdicts_of(letters), True)}
    assert estimate(prefixes, {"a": 1, "b": 1}) is None


def test_an_interrupted_run_counts_its_prefixes_and_not_what_finished_first(
    start, run, bench, model, tmp_path
):
    order = [
        row["id"]
        for row in map(
            json.loads, bench("items", "--suite", "tiny.toml", "-t", "letters").stdout.splitlines()
        )
    ]

    def script(request):
        task, item_id = tiny.asked(request)
        if task == "german":
            return tiny.right(request)
        place = order.index(item_id)
        return tiny.wrong(request, **(SLOW if place == 10 else {})) if place <= 10 else tiny.right(request)

    model.script = script
    process = start(requests=tiny.QUICK)
    cache = tmp_path / "results/tiny/fake/replies/verdicts.cache"
    while not cache.exists() or cache.read_text().count("\n") < tiny.QUICK - 1:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    scores = json.loads(process.communicate()[0])
    found = scores["estimate"]
    assert (scores["overall"], found["overall"]["score"], found["overall"]["n"]) == (None, 50, 30)
    assert (found["tasks"]["letters"]["score"], found["tasks"]["letters"]["n"]) == (0, 10)
    assert json.loads(bench("show", "fake", "--json").stdout)["estimate"] == found
    assert "never ranked" in bench("show", "fake").stdout
    model.script = tiny.right
    assert run().scores["estimate"] is None


def test_an_estimate_of_some_tasks_is_no_overall_estimate(run, model):
    model.script = lambda request: tiny.right(request, seconds=0.5)
    found = run("--task", "letters", "--budget", "3s", status=1).scores["estimate"]
    assert (found["overall"], list(found["tasks"])) == (None, ["letters"])


def test_a_budget_buys_more_of_the_cheap_task_and_the_same_command_completes_the_run(run, model, tmp_path):
    tiny.write_suite(tmp_path, letters=400, german=400, text=tiny.SUITE.replace("quick_n = 40", ""))
    model.script = lambda request: tiny.mixed(request, seconds=0.25 if "german" in request.prompt else 0.01)
    done = run("--budget", "4s", status=1)
    tasks = done.scores["estimate"]["tasks"]
    # Items go as one over the root of their cost, which here is five to one.
    assert 2.5 < tasks["letters"]["n"] / tasks["german"]["n"] < 10
    assert (done.scores["overall"], done.scores["caveats"]) == (None, [])
    assert "--budget" not in done.stderr.partition("completes the run:")[2]
    model.script = tiny.mixed
    assert run().scores["overall"] == run("--name", "calm", "--budget", "1h").scores["overall"]
    assert len(model.requests) <= 2 * 800 + model.slots
