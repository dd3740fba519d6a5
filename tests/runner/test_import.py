import csv
import gzip
import io
import json

import pytest

from tests.runner import tiny


@pytest.fixture
def imported(bench, tmp_path):
    tiny.write_suite(tmp_path)

    def imported(rows, *, task="letters", status=0):
        text = rows if isinstance(rows, str) else "".join(f"{json.dumps(row)}\n" for row in rows)
        (tmp_path / "replies.gz").write_bytes(gzip.compress(text.encode()))
        arguments = ["--task", task, "--name", "made", "--suite", "tiny.toml", "--json"]
        done = bench("import", "replies.gz", *arguments, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return imported


def answers(bench, *arguments):
    lines = bench("items", "--suite", "tiny.toml", "--answers", *arguments).stdout.splitlines()
    return [row | {"reply": f"Answer: {row['answer']}"} for row in map(json.loads, lines)]


@pytest.mark.parametrize(("profile", "n"), [("quick", 40), ("full", 60)])
def test_items_go_out_and_their_replies_come_back(imported, bench, profile, n):
    imported(answers(bench, "--task", "german"), task="german")
    rows = answers(bench, "--task", "letters", "--profile", profile)
    scores = imported(rows)
    assert (scores["profile"], scores["caveats"], scores["tasks"]["letters"]["n"]) == (profile, [], n)
    assert scores["overall"]["score"] == 100
    assert imported(rows) == scores == json.loads(bench("show", "made", "--json").stdout)


def test_a_partial_import_is_scored_with_a_caveat(imported):
    text = '\ufeff{"ID": 0.0, "Reply": "(A)"}\r\n\r\n{"id": "1", "reply": null, "finish_reason": "length"}'
    scores = imported(text, task="german")
    assert scores["tasks"]["german"].items() >= {"n": 2, "score": 50, "no_answer": 1, "truncated": 1}.items()
    assert "partial import" in scores["caveats"][0]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('{"id": "nope", "reply": ""}', "no item with the id nope (replies.gz, line 2)"),
        ('{"id": "1", "reply": ""}', "repeated: 1 (replies.gz, line 1), 1 (replies.gz, line 2)"),
        ('{"id": 0, "reply": "(B)"}', "already has other replies"),
        ('{"id": 2}', "line 2 has no `reply`"),
        ('{"id": 2, "reply": ["(A)"]}', "not text"),
        ('{"id": true, "reply": ""}', "neither text nor"),
        ('{"id": 2, "reply": "", "task": "german"}', "a reply to german"),
        ('{"id": 2, "reply": "", "messages": [{"role": "user", "content": "?"}]}', "not those of letters"),
        ('{"id": 2, "reply": "cut', "line 2 is not valid JSON"),
    ],
)
def test_a_bad_file_is_refused_whole(imported, tmp_path, second, message):
    imported([{"id": 0, "reply": "(A)"}])
    files = {path: path.read_bytes() for path in tmp_path.glob("results/**/*.json*")}
    assert message in imported(f'{{"id": 1, "reply": "(B)"}}\n{second}', status=2)
    assert {path: path.read_bytes() for path in tmp_path.glob("results/**/*.json*")} == files


def test_imported_replies_do_not_pass_for_a_servers(imported, run):
    imported([{"id": 0, "reply": "(A)"}])
    assert "imported replies" in run("--name", "made", status=2).stderr


def test_one_item_is_shown_in_full_and_stays_text(imported, bench):
    imported(
        [
            {"id": 1, "reply": "<think>Hm.</think>\x1b[2J[bold]:cat:[/x] The answer is (C)."},
            {"id": 2, "reply": ""},
        ]
    )
    text = bench("show", "made", "--item", "letters:1", "--suite", "tiny.toml").stdout
    for part in ("Which colour has letters-1?", "Thinking\n  Hm.", "\\x1b[2J[bold]:cat:[/x]", "Read as\n  C"):
        assert part in text
    assert "Right answer\n  B\n\nVerdict on letters:1: wrong" in text
    assert "TASK:ID" in bench("show", "made", "--item", "1", "--suite", "tiny.toml", status=2).stderr
    assert "no reply" in bench("show", "made", "--item", "letters:3", "--suite", "tiny.toml", status=2).stderr
    [row] = bench(
        "show", "made", "--items", "--task", "letters", "--outcome", "no_answer"
    ).stdout.splitlines()
    assert (
        json.loads(row).items()
        >= {"task": "letters", "id": "2", "truncated": False, "extracted": None}.items()
    )


def test_runs_are_listed_and_exported(bench, tmp_path):
    tiny.write_suite(tmp_path)
    assert "no runs" in bench("list").stderr
    (tmp_path / "r.jsonl").write_text('{"id": 0, "reply": "(A)"}\n{"id": 1, "reply": "(A)"}')
    for name in ("=1+1", "broken"):
        bench("import", "r.jsonl", "--task", "german", "--name", name, "--suite", "tiny.toml")
    rows = list(csv.DictReader(io.StringIO(bench("export", "=1+1").stdout)))
    assert [(row["name"], row["part"], row["score"]) for row in (rows[0], rows[-1])] == [
        ("'=1+1", "overall", ""),
        ("'=1+1", "german", "50.0"),
    ]
    bench("export", "--verdicts", "--output", "all.csv")
    assert len((tmp_path / "all.csv").read_text("utf-8-sig").splitlines()) == 5

    damaged = tmp_path / "results/tiny/broken/quick.json"
    damaged.write_text(damaged.read_text().replace('"wrong"', '"correct"'))
    done = bench("list", status=1)
    assert "=1+1" in done.stdout
    assert "broken/quick.json is damaged: the score of german does not follow" in done.stderr
    damaged.write_text('{"format": 2}')
    assert "Upgrade bench" in bench("show", "broken", status=2).stderr
