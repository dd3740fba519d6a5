"""How fast the viewer opens a large run, beside one a tenth its size: `python -m perf.view`.

It needs Linux and 1.5 GB of disk. The replies are made up: 100 kB each, nearly all of it thinking.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx

from bench import api
from bench.testing.server import FakeModel, Script
from perf.long_replies import made_up_thinking
from perf.timed_runs import peak_kb

_ITEMS_OPENED = 30


class Figures(NamedTuple):
    first_list_s: float
    """From the start of the command."""
    item_s: float
    slowest_item_s: float
    peak_mb: float


def store_run(folder: Path, count: int) -> None:
    rows = (
        {"id": n, "question": f"Is {n} odd?", "options": ["no", "yes"], "answer": "AB"[n % 2]}
        for n in range(count)
    )
    (folder / "items.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    task = 'name = "odd"\ncategory = "Own"\nfile = "items.jsonl"\ntype = "multiple_choice"'
    (folder / "own.toml").write_text(f'version = "own"\n[[tasks]]\n{task}')
    script = Script("The answer is (B).", made_up_thinking(), completion_tokens=16_000)
    with FakeModel(lambda _: script, slots=8) as server:
        api.run(
            "fake",
            base_url=server.url,
            suite=folder / "own.toml",
            results=folder / "results",
            keep_loops=True,
        )


def measure(count: int) -> Figures:
    with tempfile.TemporaryDirectory() as scratch, httpx.Client(trust_env=False, timeout=120) as client:
        store_run(Path(scratch), count)
        command = [sys.executable, "-m", "bench", "view", "fake", "--no-browser"]
        started = time.monotonic()
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, text=True) as viewer:
            try:
                assert viewer.stdout
                url = viewer.stdout.readline().strip()
                page = client.get(url).raise_for_status().text
                first_list_s = time.monotonic() - started
                if len(re.findall("<li data-row>", page)) < min(count, 100):
                    raise SystemExit("The first list lacks items.")
                while "Still reading" in client.get(url).text:
                    time.sleep(0.1)
                seconds = []
                for number in random.Random(0).sample(range(count), _ITEMS_OPENED):
                    started = time.monotonic()
                    page = (
                        client.get(f"{url.replace('/items', '/item')}&item=odd:{number}")
                        .raise_for_status()
                        .text
                    )
                    seconds.append(time.monotonic() - started)
                    if len(page) < 100_000:
                        raise SystemExit("An item's page lacks its reply.")
                return Figures(first_list_s, median(seconds), max(seconds), peak_kb(viewer.pid) / 1024)
            finally:
                viewer.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replies", type=int, default=12_000)
    count = parser.parse_args().replies
    small, large = measure(count // 10), measure(count)
    print(f"| replies of 100 kB | {count // 10:,} | {count:,} | ratio |\n|---|---|---|---|")
    labels = ("first list, from the start (s)", "an item, median (s)", "an item, slowest (s)", "memory (MB)")
    for label, few, many in zip(labels, small, large, strict=True):
        print(f"| {label} | {few:.3g} | {many:.3g} | {many / few:.1f} |")


if __name__ == "__main__":
    main()
