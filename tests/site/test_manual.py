"""The manual keeps up with the commands."""

import re
import shlex

import pytest
from typer.main import get_command

from bench.cli import app
from scripts import command_reference
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
LINES = {
    line
    for page in PAGES
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    for line in block.replace("\\\n", " ").splitlines()
}


def _words(program):
    found = [shlex.split(line.partition(" > ")[0], comments=True) for line in sorted(LINES)]
    return [words[1:] for words in found if words[:1] == [program]]


def test_the_command_reference_is_current():
    written = command_reference.PAGE.read_text("utf-8")
    assert written == command_reference.page(), "Run `python -m scripts.command_reference`."


@pytest.mark.parametrize("words", _words("bench"), ids=" ".join)
def test_a_command_in_the_manual_parses(words):
    with get_command(app).commands[words[0]].make_context(words[0], words[1:]) as context:
        assert context.args == []


def test_the_manual_names_only_targets_that_exist():
    named = {words[0] for words in _words("make")}
    assert (
        {"demo", "quick"}
        <= named
        <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    )


def test_the_readme_links_every_page_and_no_missing_one():
    linked = set(re.findall(r"\(docs/([\w.-]+)", (ROOT / "README.md").read_text("utf-8")))
    there = {path.name for path in (ROOT / "docs").iterdir()}
    assert (
        {name for name in there if name.endswith(".md")} - {"index.md", "head-to-head.md"} <= linked <= there
    )
