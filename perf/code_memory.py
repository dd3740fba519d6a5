"""The memory that profile full of LiveCodeBench takes, beside loading the data set whole.

    python -m perf.code_memory [--gigabytes 4.5]

It generates files of the real size and format in a temporary folder, and runs the real `bench run` on them
against a scripted model whose solutions pass, so that every test is read. Linux only.
"""

import argparse
import base64
import json
import os
import pickle
import random
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.sandbox.check import check_sandbox
from bench.testing.server import FakeModel, Request, Script

TASK = "livecodebench_gen"
ROWS_BY_FILE = {"test": 400, "test2": 111, "test3": 101, "test4": 101, "test5": 167, "test6": 175}
# Of every 100 rows, so many have about so many megabytes. That makes 4.5 GB.
ROW_SIZES = {130: 1, 25: 6, 5: 24, 0.25: 69}
TESTS_IN_A_ROW = 30
SOLUTIONS = {
    "Count the characters.": "print(len(sys.stdin.read()))",
    "Repeat the input.": "print(sys.stdin.read())",
    "Count the numbers.": "class Solution:\n    def count(self, numbers): return len(numbers)",
}
# What the official loader does: every row, with its tests decoded.
LOAD_WHOLE = """
import base64, json, pathlib, pickle, sys, zlib
rows = [json.loads(line) for path in pathlib.Path(sys.argv[1]).iterdir() for line in path.open()]
for row in rows:
    packed = row["private_test_cases"]
    row["private_test_cases"] = json.loads(pickle.loads(zlib.decompress(base64.b64decode(packed))))
"""


@dataclass
class Usage:
    seconds: float
    peak_bytes: int
    """The sum of the peaks of the process and its workers."""
    read_bytes: int
    output: str


@cache
def private_tests(question: str, megabytes: float) -> str:
    """Random numbers, which pack about as well as a contest's tests."""
    generator = random.Random(0)
    is_echo = question.startswith("Repeat")
    count = int(megabytes * 1e6 / TESTS_IN_A_ROW / 6.6 / (2 if is_echo else 1)) + 1
    text = json.dumps([generator.randrange(10**9) for _ in range(count)], separators=(",", ":"))
    output = text if is_echo else str(count if question.endswith("numbers.") else len(text))
    tests = [{"input": text, "output": output, "testtype": "stdin"}] * TESTS_IN_A_ROW
    # A test longer than zlib's window cannot be packed as a repeat. A shorter one can, so it is not packed.
    level = 1 if len(text) > 1 << 15 else 0
    return base64.b64encode(zlib.compress(pickle.dumps(json.dumps(tests)), level)).decode()


def generate(folder: Path, scale: float) -> list[int]:
    """Write the six files, and return the size of each row."""
    folder.mkdir(parents=True)
    pattern = [megabytes * scale for megabytes, share in ROW_SIZES.items() for _ in range(share)]
    random.Random(0).shuffle(pattern)
    sizes: list[int] = []
    for name, rows in ROWS_BY_FILE.items():
        with (folder / f"{name}.jsonl").open("w") as file:
            for number in range(len(sizes), len(sizes) + rows):
                question = list(SOLUTIONS)[number % len(SOLUTIONS)]
                is_call = "class" in SOLUTIONS[question]
                row = {
                    "question_content": question,
                    "platform": "leetcode" if is_call else "atcoder",
                    "question_id": str(number),
                    "contest_date": "2025-01-04T00:00:00",
                    "starter_code": "class Solution:" if is_call else "",
                    "difficulty": "easy",
                    "public_test_cases": "[]",
                    "private_test_cases": private_tests(question, pattern[number % len(pattern)]),
                    "metadata": json.dumps({"func_name": "count"} if is_call else {}),
                }
                sizes.append(file.write(json.dumps(row) + "\n"))
    private_tests.cache_clear()
    return sizes


def solve(request: Request) -> Script:
    code = next((code for question, code in SOLUTIONS.items() if question in request.prompt), "")
    return Script(content=f"```python\n{code}\n```")


def _figure(pid: int, file: str, name: str) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/{file}").read_text().partition(f"{name}:")[2].split()[0])
    return 0


def measure(arguments: list[str], environment: dict[str, str]) -> Usage:
    """Run Python with `arguments`, and watch it and its children."""
    peaks: dict[int, int] = {}
    family: dict[int, bool] = {}
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, *arguments], env=environment, stdout=output, stderr=errors
        )
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            for pid in (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit()):
                if pid not in family:
                    family[pid] = process.pid in (pid, _figure(pid, "status", "PPid"))
                if family[pid]:
                    peaks[pid] = _figure(pid, "status", "VmHWM") * 1024 or peaks.get(pid, 0)
            time.sleep(0.02)
        read_bytes = _figure(process.pid, "io", "rchar")
        seconds = time.monotonic() - started
        output.seek(0)
        errors.seek(0)
        if process.wait():
            raise SystemExit(f"{' '.join(arguments[:3])} ended with {process.returncode}:\n{errors.read()}")
        return Usage(seconds, sum(peaks.values()), read_bytes, output.read())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--gigabytes", type=float, default=4.5, help="Loading whole takes 1.5 times that in memory."
    )
    gigabytes = parser.parse_args().gigabytes
    sandbox = check_sandbox()["sandbox"]
    with tempfile.TemporaryDirectory(prefix="bench-code-memory-") as scratch, FakeModel(solve) as model:
        data = Path(scratch, "mirror/livecodebench/code_generation_lite")
        sizes = generate(data, gigabytes / 4.5)
        environment = os.environ | {
            "BENCH_MIRROR": f"{scratch}/mirror",
            "BENCH_CACHE": f"{scratch}/cache",
            "BENCH_ALLOW_UNPINNED": "1",
        }
        chosen = ["--task", TASK, "--profile", "full"]
        items = ["-m", "bench", "items", *chosen]
        run = ["-m", "bench", "run", *chosen, "--model", "fake", "--base-url", model.url]
        usages = {
            "First start: hash and index (`bench items`)": measure(items, environment),
            "Second start (`bench items`)": measure(items, environment),
            "Profile full, every test judged (`bench run`)": (
                full := measure([*run, "--results", f"{scratch}/results", "--json"], environment)
            ),
            "Loading the files whole": measure(["-c", LOAD_WHOLE, str(data)], environment),
        }
    if (correct := json.loads(full.output)["tasks"][TASK]["correct"]) != len(sizes):
        raise SystemExit(f"Only {correct} of {len(sizes)} solutions passed, so some tests were not read.")

    large = sum(size > 1e8 for size in sizes)
    print(
        f"{len(sizes):,} generated rows, {sum(sizes) / 1e9:.2f} GB, {large} of them "
        f"over 100 MB; {sandbox}, {len(os.sched_getaffinity(0))} cores.\n"
    )
    print("| Step | Peak memory, MB | Read, MB | Seconds |\n|---|--:|--:|--:|")
    for step, usage in usages.items():
        peak, read = usage.peak_bytes / 1e6, usage.read_bytes / 1e6
        print(f"| {step} | {peak:,.0f} | {read:,.0f} | {usage.seconds:.1f} |")


if __name__ == "__main__":
    main()
