"""`extends` and `without`, and the replies that runs of one name share."""

import json

import pytest

from bench.core.errors import InputError
from bench.suite.loader import load_suite
from bench.testing.server import FakeModel
from tests.runner import tiny

OWN = '[[tasks]]\nname = "mine"\ncategory = "math"\nfile = "mine.csv"\ntype = "exact"\n'


def suite(tmp_path, text, name="own"):
    (tmp_path / f"{name}.toml").write_text(f'version = "{name}"\n{text}')
    return load_suite(tmp_path / f"{name}.toml")


def test_adding_to_v2b_and_leaving_out(tmp_path):
    found = suite(tmp_path, f'extends = "v2b"\nwithout = ["german", "IFEval"]\n{OWN}')
    assert len(found.tasks) == 7
    assert [task.name for task in found.categories["Math"]] == ["omni_math_gen", "mine"]
    assert "German" not in found.categories
    assert len(suite(tmp_path, 'extends = ["own.toml", "tools"]', "more").tasks) == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "v2c"', "Did you mean v2b"),
        ('extends = "own.toml"', "in a circle"),
        ('extends = "v2b"\nwithout = ["mmlu"]', "inherits no such task"),
        ('without = ["ifeval"]', "needs `extends`"),
        (f'{OWN}extends = "v2b"', "top of the file"),
        (f'extends = "v2b"\n{OWN.replace("mine", "ifeval")}', "two different tasks"),
        ('extends = "context"\nwithout = ["Up to 8k", "16k and 32k", "64k and 128k"]', "every task"),
        ("extends = 5", "extends"),
    ],
    ids=range(8),
)
def test_a_broken_combination_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        suite(tmp_path, text)


def test_nesting_has_a_limit(tmp_path):
    for level in range(12):
        (tmp_path / f"s{level}.toml").write_text(f'version = "s{level}"\nextends = "s{level + 1}.toml"')
    with pytest.raises(InputError, match="more than 8 deep"):
        load_suite(tmp_path / "s0.toml")


def test_replies_of_the_same_name_and_settings_are_reused(bench, tmp_path):
    tiny.write_suite(tmp_path)
    (tmp_path / "mine.csv").write_text("question,answer\nWhat is up?,sky\n")
    for name in ("more", "warm", "swapped"):
        suite(tmp_path, f'extends = "tiny.toml"\nwithout = "german"\n{OWN}', name)
    with FakeModel(tiny.mixed) as model:

        def run(name, *more):
            model.requests.clear()
            done = bench(
                "run", "-m", "fake", "--base-url", model.url, "--suite", f"{name}.toml", "--json", *more
            )
            return json.loads(done.stdout)["tasks"], len(model.requests), done.stderr

        first, _, _ = run("tiny")
        second, asked, _ = run("more")
        assert (second["letters"]["score"], asked) == (first["letters"]["score"], 1)
        _, asked, notices = run("warm", "--temperature", 1)
        assert (asked, "not reused" in notices) == (41, True)
        model.weights = "fake-Q2_K.gguf"
        assert run("swapped")[1] == 41
    shown = json.loads(bench("show", "fake", "--json").stdout)
    assert shown["suites"].keys() == {"tiny", "more", "warm", "swapped"}
    assert bench("show", "fake").stdout.count("profile quick") == 4
