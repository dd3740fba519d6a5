"""`compare` with margins, and with more than two runs."""

import json

import numpy as np
import pytest

from bench import api
from bench.store.records import now
from bench.store.run import Run
from bench.store.speed_records import ContextSpeed, Measurement, Sample, Spread, StoredSpeed
from bench.testing.server import Script
from tests.pick.stand_in import reply
from tests.runner import tiny


@pytest.fixture
def score(run, model, tmp_path):
    tiny.write_suite(tmp_path, 300, 300, tiny.SUITE.replace("quick_n = 40", ""))

    def score(name, loss, *arguments, status=0):
        model.script = loss if callable(loss) else lambda request: reply(request, loss)
        run("--name", name, *arguments, status=status)

    return score


@pytest.fixture
def timed(tmp_path):
    def timed(name, rates, context=512):
        samples = [
            Sample(
                prompt_tokens=context,
                completion_tokens=128,
                chunks=128,
                ttft_s=1,
                last_token_s=2,
                prompt_tokens_per_s=500,
                generation_tokens_per_s=rate,
            )
            for rate in rates
        ]
        spread = Spread(median=float(np.median(rates)), p10=min(rates), p90=max(rates))
        row = ContextSpeed(
            context=context,
            date=now(),
            prompt_tokens=context,
            repetitions=len(rates),
            ttft_s=spread,
            prompt_tokens_per_s=spread,
            generation_tokens_per_s=spread,
            cold_proven=True,
            samples=samples,
        )
        measured = Measurement(route="direct", model="fake", date=now(), contexts=[row], hardware="A CPU")
        speed = StoredSpeed(name=name, model="fake", suite="tiny", routes={"direct": measured})
        Run(tmp_path / "results", "tiny", name).write_speed(speed)

    return timed


def verdicts(done):
    return {each["name"]: each["verdict"] for each in json.loads(done.stdout)["candidates"]}


def test_many_runs_and_the_gate(score, bench, tmp_path):
    for name, loss in (("base", 0), ("same", 0), ("near", 8), ("bad", 25)):
        score(name, loss)
    everyone = ["compare", "base", "same", "near", "bad", "--margin", 8]
    assert verdicts(bench(*everyone, "--json")) == {"same": "within", "near": "undecided", "bad": "worse"}
    assert (
        "same is within it; bad is worse; near is undecided" in bench(*everyone, "--check", status=1).stdout
    )
    bench("compare", "base", "same", "--check")
    bench("compare", "base", "near", "--check", "--margin", 8, status=1)
    bench("compare", "bad", "base", "--check", "--margin", 0.1)
    found = api.compare("base", "bad", margin=8, results=tmp_path / "results")
    assert found.candidates[0].loss.model_dump() == found.overall.model_dump(
        include={"difference", "low", "high"}
    )
    assert "candidates" not in json.loads(bench("compare", "base", "bad", "--json").stdout)
    posted = bench(*everyone, "--markdown").stdout
    assert "| bad | worse |" in posted
    assert "bench compare base same near bad --margin 8" in posted


def test_a_few_equal_items_pass_no_gate(score, bench):
    score("base", 0, "--limit", 10)
    score("same", 0, "--limit", 10)
    assert verdicts(bench("compare", "base", "same", "--margin", 10, "--json")) == {"same": "undecided"}


def test_an_unfinished_run_passes_no_gate_but_one_of_some_tasks_can(score, bench):
    score("base", 0)
    score("some", 0, "--task", "letters")
    score(
        "broken",
        lambda request: (
            Script(fault="too_long") if tiny.asked(request) == ("german", "1") else reply(request, 0)
        ),
        status=1,
    )
    done = bench("compare", "base", "some", "broken", "--margin", 5, "--json")
    assert verdicts(done) == {"some": "within", "broken": "undecided"}
    assert "compared on letters only" in done.stdout


def test_speed_alone_allows_for_the_spread(timed, bench):
    timed("base", [99, 100, 101, 100, 100])
    timed("same", [98, 99, 100, 99, 99])
    timed("slow", [79, 80, 81, 80, 80])
    timed("noisy", [70, 96, 125, 85, 110])
    timed("once", [100])
    timed("elsewhere", [100, 100], context=2048)
    done = bench(
        "compare", "base", "same", "slow", "noisy", "once", "elsewhere", "--speed-margin", 5, "--json"
    )
    assert [*verdicts(done).values()] == ["within", "worse", "undecided", "undecided", "undecided"]
    assert json.loads(done.stdout)["candidates"][1]["speed"][0]["difference"] == pytest.approx(20, abs=0.1)
    bench("compare", "base", "same", "--speed-margin", 5, "--check")
    assert "generation" in bench("compare", "base", "slow", "--check", status=1).stdout
    assert "Hardware: A CPU." in bench("compare", "base", "slow", "--markdown").stdout
    assert "has no scores" in bench("compare", "base", "slow", "--margin", 3, status=2).stderr


def test_score_and_speed_must_both_hold(score, timed, bench):
    for name, rate in (("base", 100), ("slow", 50)):
        score(name, 0)
        timed(name, [rate, rate + 1, rate - 1])
    bench("compare", "base", "slow", "--check")
    both = ["--margin", 3, "--speed-margin", 10, "--json"]
    assert verdicts(bench("compare", "base", "slow", *both)) == {"slow": "worse"}


def test_one_item_with_both_replies(score, bench):
    score("right", tiny.right, "--limit", 1)
    score("wrong", tiny.wrong, "--limit", 1)
    flip = json.loads(bench("compare", "right", "wrong", "--items").stdout.splitlines()[0])
    text = bench("compare", "right", "wrong", "--item", f"{flip['task']}:{flip['id']}").stdout
    assert text.count("Which colour has") == 1
    assert f"Reply of wrong\n  The answer is ({flip['extracted_b']})." in text
    assert "Verdict of right on" in text


@pytest.mark.parametrize(
    "words", [["--margin", 0], ["--speed-margin", -5], ["--margin", "inf"], ["--items", "c"]]
)
def test_bad_input(bench, words):
    assert "cannot" in bench("compare", "a", "b", *words, status=2).stderr
