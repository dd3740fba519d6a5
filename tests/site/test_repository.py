"""The site that the repository holds."""

import json
import shutil
import subprocess
import sys

import pytest

from bench.site.config import Config
from bench.site.folder import MANIFEST
from bench.site.publisher import latest_suite, publish
from tests.support import ROOT


def _tracked_results():
    if not shutil.which("git"):
        return []
    listing = subprocess.run(["git", "ls-files", "-z", "results"], cwd=ROOT, capture_output=True, check=False)
    return [name for name in listing.stdout.decode().split("\0") if (ROOT / name).is_file()]


def _runs(docs):
    listed = json.loads((docs / "data" / "results.json").read_text("utf-8"))
    return listed["suite"], [run["name"] for run in listed["runs"]]


def test_the_generated_pages_are_up_to_date(tmp_path):
    """Against the results that git knows. Pages published from other runs can only be held to the assets."""
    for name in _tracked_results():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    ours, fresh = ROOT / "docs", tmp_path / "docs"
    names = [*publish(latest_suite(), results=tmp_path / "results", docs=fresh).changes.written, MANIFEST]
    own_report = (ROOT / "results/calibration.json").exists() != (
        tmp_path / "results/calibration.json"
    ).exists()
    if own_report or _runs(ours) != _runs(fresh):
        names = [name for name in names if name.startswith("assets/")]
    stale = [
        name
        for name in names
        if not (ours / name).exists() or (ours / name).read_text("utf-8") != (fresh / name).read_text("utf-8")
    ]
    assert stale == [], "Run `bench publish`."


def test_the_configuration_has_all_that_a_new_one_has():
    ours, new = (Config.read(path / "mkdocs.yml") for path in (ROOT, ROOT / "bench/site/templates"))
    assert ours.advice(ROOT / "docs") == []
    assert ours.values["nav"][: len(new.values["nav"])] == new.values["nav"]
    assert ours.values["plugins"] == new.values["plugins"]


@pytest.mark.parametrize("builder", ["mkdocs", "zensical"])
def test_the_site_builds_strictly_with_every_page_in_the_navigation(tmp_path, builder):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    command = [sys.executable, "-m", builder, "build", "--strict"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    navigation = (tmp_path / "site" / "index.html").read_text("utf-8")
    assert [
        page.name for page in (ROOT / "docs").glob("*.md") if f'{page.stem}.html"' not in navigation
    ] == []
