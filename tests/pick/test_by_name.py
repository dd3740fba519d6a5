"""Candidates that a running server has."""

import json
import time
import zlib

import pytest

from bench import api
from bench.testing.server import Script
from tests.pick.stand_in import Swapping, reply
from tests.runner import tiny


@pytest.fixture
def server():
    with Swapping(base=0, bad=40, poor=25, good=0, spare=0) as server:
        yield server


def test_the_first_within_the_margin_is_picked_and_the_rest_are_spared(pick, server):
    done = pick("bad", "good", "spare", "base", "--base-url", server.url)
    assert (done.found["baseline"], done.found["pick"], done.found["by"]) == ("base", "good", "order")
    assert done.verdicts == {"bad": "worse", "good": "within", "spare": "not_needed"}
    bad, good, spare = done.found["candidates"]
    assert bad["loss"]["low"] > 8 > good["loss"]["high"] > good["loss"]["difference"] == 0
    assert bad["items"] <= len(server.asked("bad")) < 120
    assert (len(server.asked("base")), server.asked("spare"), spare["loss"]) == (300, [], None)
    assert done.found["summary"].startswith("Run good: ")
    assert "These 300 items can show a margin of" in done.stderr


def test_a_further_candidate_costs_only_its_own_replies(pick, server, bench):
    first = pick("bad", "good", "--baseline", "base", "--base-url", server.url).found
    server.requests.clear()
    again = pick("bad", "poor", "good", "--baseline", "base", "--base-url", server.url)
    assert {request.body["model"] for request in server.requests} == {"poor"}
    assert again.found["candidates"][2] == first["candidates"][1]
    shown = json.loads(bench("show", "bad", "--json").stdout)
    assert (shown["stopped_early"], "stopped early" in shown["caveats"][0]) == (True, True)
    assert json.loads(bench("show", "base", "--json").stdout)["caveats"] == []
    # Each is an ordinary run, which can be completed.
    before = set(server.asked("poor"))
    server.requests.clear()
    bench("run", "--name", "poor", "--suite", "tiny.toml")
    assert len(before & set(server.asked("poor"))) <= 4  # Those that were under way.


def test_the_baseline_is_the_pick_if_all_are_worse(pick, server):
    done = pick("bad", "poor", "base", "--base-url", server.url)
    assert (done.found["pick"], set(done.verdicts.values())) == ("base", {"worse"})
    assert "loses more than 8 points" in done.found["summary"]


def test_profile_full_settles_what_quick_cannot(pick, server):
    def as_good_on_other_items(request):
        luck = zlib.crc32(request.prompt.encode()) % 100
        return (tiny.right if 7 <= luck < 87 else tiny.wrong)(request, model="near")

    server.losses["near"] = as_good_on_other_items
    done = pick("near", "base", "--base-url", server.url, "--margin", 4)
    [near] = done.found["candidates"]
    assert (done.found["pick"], near["verdict"], near["more_items"] > 0) == ("base", "undecided", True)
    done = pick("near", "base", "--base-url", server.url, "--margin", 4, "--profile", "full")
    [near] = done.found["candidates"]
    assert (near["verdict"], 300 < near["items"] < 1200) == ("within", True)
    assert len(server.asked("base")) == len(set(server.asked("base")))


def test_a_lost_category_is_named_though_the_whole_holds(pick, server):
    server.losses["skewed"] = lambda request: reply(request, 22, task="german", model="skewed")
    done = pick("skewed", "base", "--base-url", server.url, "--margin", 18)
    assert (done.found["pick"], [*done.found["candidates"][0]["lost_categories"]]) == ("skewed", ["German"])
    assert any("clearly loses in German" in note for note in done.found["notes"])


@pytest.mark.parametrize("name", ["base", "good"])
def test_an_item_that_keeps_failing_does_not_hold_it_up(pick, server, name):
    def failing(request):
        is_stuck = [tiny.asked(request)] == server.asked(name)[:1]
        return Script(fault="reset", model=name) if is_stuck else reply(request, 0, model=name)

    server.losses[name] = failing
    done = pick("good", "base", "--base-url", server.url)
    assert (done.found["pick"], done.found["candidates"][0]["failed_items"]) == ("good", 1)


def test_a_candidate_that_fails_does_not_end_the_pick(pick, server):
    server.losses["other"] = lambda request: tiny.right(request, model="base")
    done = pick("other", "good", "base", "--base-url", server.url, status=1)
    assert (done.verdicts, done.found["complete"]) == ({"other": "failed", "good": "within"}, False)
    assert server.url not in done.stdout


def test_a_budget_ends_it_in_time_and_the_same_command_goes_on(pick, server):
    for name in ("base", "good"):
        server.losses[name] = lambda request, name=name: reply(request, 0, model=name, seconds=0.1)
    started = time.monotonic()
    done = pick("good", "base", "--base-url", server.url, "--budget", "8s", status=1)
    assert time.monotonic() - started < 15
    assert (done.found["complete"], done.verdicts["good"]) == (False, "undecided")
    assert server.asked("good")
    assert pick("good", "base", "--base-url", server.url, "--concurrency", 16).found["pick"] == "good"


def test_speed_is_measured_before_the_items_so_that_an_interruption_cannot_skip_it(pick, server):
    pick("good", "base", "--base-url", server.url, "--limit", 10)
    for name in ("good", "base"):
        kinds = [tiny.asked(each)[0] for each in server.requests if each.body["model"] == name]
        assert (kinds[0], kinds[-20:].count("no item")) == ("no item", 0)


def test_settings_compete_and_speed_can_decide(pick, server, tmp_path):
    def by_setting(request):
        return reply(request, 0, model="base", seconds=0.08 * request.body["top_p"])

    server.losses["base"] = by_setting
    shares = {"slowest": 0.9, "middle": 0.7, "quick": 0.01, "usual": 0.8}
    entries = (f'[[setup]]\nname = "{name}"\nmodel = "base"\ntop-p = {p}\n' for name, p in shares.items())
    (tmp_path / "setups.toml").write_text("".join(entries))
    options = ["--setups", "setups.toml", "--base-url", server.url, "--concurrency", 16]
    done = pick(*options, "--baseline", "usual", "--by", "speed")
    assert done.verdicts == {"quick": "within", "middle": "not_needed", "slowest": "not_needed"}
    assert "times as fast as usual" in done.found["summary"]


def test_other_settings_under_one_name_are_refused_before_any_request(pick, server):
    pick("bad", "base", "--base-url", server.url, "--limit", 10)
    server.requests.clear()
    other = ["bad", "base", "--base-url", server.url, "--limit", 10, "--temperature", 1]
    assert ("temperature" in pick(*other, status=2).stderr, server.requests) == (True, [])
    assert pick(*other, "--name", "warm").found["reference"]["run"] == "warm-base"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["good", "base", "--margin", 0], "--margin cannot be 0"),
        (["good", "base", "--margin", -1], "above 0"),
        (["good", "base", "--margin", "nan"], "above 0"),
        (["good", "base", "--by", "luck"], "--by cannot be"),
        (["good", "base", "--max-memory", "12"], "with its unit"),
        (["good", "base", "--budget", "soon"], "--budget cannot be"),
        (["good", "base", "--markdown"], "cannot both"),
        (["good", "good", "base"], "Two candidates have the name"),
        (["good", "typo"], "does not list the model"),
        (["good"], "two models or more"),
    ],
)
def test_bad_input_is_refused_before_any_request(pick, server, arguments, message):
    done = pick(*arguments, "--base-url", server.url, status=2)
    assert (message in done.stderr, server.requests) == (True, [])


def test_the_function_and_the_table_to_post(pick, server, bench, tmp_path):
    options = {"suite": tmp_path / "tiny.toml", "results": tmp_path / "results", "base_url": server.url}
    found = api.pick("bad", "good", baseline="base", margin=8, **options)
    assert found.pick == "good"
    words = ["bad", "good", "base", "--base-url", server.url, "--suite", "tiny.toml", "--margin", 8]
    posted = bench("pick", *words, "--markdown", "--hardware", "A <b>GPU</b>").stdout
    assert "| good | within, picked | 0.0 |" in posted
    assert "Hardware: A \\<b\\>GPU\\</b\\>." in posted
    assert "bench pick bad good base --baseline base --margin 8 --base-url URL --suite tiny.toml" in posted
    assert bench("pick", *words).stdout.strip().endswith(found.summary)
