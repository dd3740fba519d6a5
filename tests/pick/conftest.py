import json

import pytest

from tests.runner import tiny

SUITE = tiny.SUITE.replace("quick_n = 40", "quick_n = 150").replace('"de"', '"de"\nquick_n = 150')


@pytest.fixture
def pick(bench, tmp_path):
    """Pick on a suite of 300 items in quick and 1,200 in full. The result has the JSON as `found`."""
    tiny.write_suite(tmp_path, 600, 600, SUITE)

    def pick(*arguments, **options):
        done = bench("pick", "--suite", "tiny.toml", "--margin", 8, "--json", *arguments, **options)
        done.found = json.loads(done.stdout or "null")
        done.verdicts = {each["name"]: each["verdict"] for each in (done.found or {}).get("candidates", ())}
        return done

    return pick
