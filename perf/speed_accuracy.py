"""The error of `bench speed` and of llama-benchy, against fake servers whose rates are known.

    python -m perf.speed_accuracy

It takes about five minutes, and installs llama-benchy in an environment of its own under the cache.
The status is 1 if bench misses its targets in any case, or errs more than llama-benchy beyond noise.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from bench.core.files import cache_dir
from bench.datasets.download import download, hf_endpoint
from bench.demo.model import REPOSITORY
from bench.speed.prose import sentences
from bench.testing.pace import MODEL, Pace
from bench.testing.sockets import Answer

PEER = "llama-benchy==0.4.0"
CONTEXT = 512
PROMPT_TOKENS_PER_S = 2000
REPETITIONS = 5


@dataclass(frozen=True)
class Case:
    manner: str
    pace: Pace

    @property
    def reply_tokens(self) -> int:
        """The same for both tools."""
        return 64 if self.pace.generation < 100 else 128 if self.pace.generation < 1000 else 512


@dataclass(frozen=True)
class Errors:
    generation_percent: float
    prompt_percent: float
    ttft_ms: float

    def within(self, bounds: "Errors", beyond: "Errors | None" = None) -> bool:
        others = vars(beyond or Errors(0, 0, 0))
        return all(abs(error) <= abs(others[name]) + vars(bounds)[name] for name, error in vars(self).items())


TARGET = Errors(2, 2, 5)
NOISE = Errors(0.5, 0.5, 1)


def cases() -> list[Case]:
    base = Pace(generation=200, prompt=PROMPT_TOKENS_PER_S)
    found = [
        Case(
            f"{size} a chunk{', reasoning' if thinking else ''}",
            replace(base, generation=rate, chunk_tokens=size, reasoning_tokens=thinking),
        )
        for rate, size, thinking in itertools.product((20, 200, 2000), (1, 8), (0, 32))
    ]
    return [
        *found,
        Case("16 in the first chunk, then 1", replace(base, first_chunk_tokens=16)),
        Case("1 in the first chunk, then 8", replace(base, first_chunk_tokens=1, chunk_tokens=8)),
        Case("role chunk before the prompt is read", replace(base, early_role=True)),
        Case("30 ms of network delay", replace(base, delay_s=0.03)),
    ]


def install_peer() -> tuple[Path, Path]:
    """llama-benchy's command, and the tokenizer that it needs."""
    home = cache_dir() / "peers" / PEER.replace("==", "-")
    command, tokenizer = home / "bin" / "llama-benchy", home / "tokenizer.json"
    if not command.exists():
        venv.create(home, with_pip=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", PEER], check=True)
    if not tokenizer.exists():
        download(f"{hf_endpoint()}/{REPOSITORY}/resolve/main/tokenizer.json", tokenizer, label="tokenizer")
    return command, tokenizer


def _errors(pace: Pace, generation: float, prompt: float, ttft_s: float) -> Errors:
    true_ttft_s = pace.delay_s + median(pace.prompt_tokens[-REPETITIONS:]) / pace.prompt
    return Errors(
        100 * (generation / pace.generation - 1),
        100 * (prompt / pace.prompt - 1),
        1000 * (ttft_s - true_ttft_s),
    )


def _run(command: list[object], env: dict[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def run_bench(case: Case, scratch: Path) -> Errors:
    with case.pace.server() as server:
        command: list[object] = [sys.executable, "-m", "bench", "speed", "--json", "--results", scratch]
        command += ["--model", MODEL, "--base-url", server.url, "--context", CONTEXT]
        command += ["--repetitions", REPETITIONS, "--max-tokens", case.reply_tokens]
        (row,) = json.loads(_run(command))["contexts"]
    names = ("generation_tokens_per_s", "prompt_tokens_per_s", "ttft_s")
    return _errors(case.pace, *(row[name]["median"] for name in names))


def run_peer(case: Case, scratch: Path, peer: Path, tokenizer: Path) -> Errors:
    book = " ".join(itertools.islice(sentences(random.Random(0)), 1000))
    report = scratch / "peer.json"
    with case.pace.server() as server:
        server.routes["/book.txt"] = Answer(book.encode(), headers={"Content-Type": "text/plain"})
        command: list[object] = [peer, "--model", MODEL, "--base-url", server.url, "--tokenizer", tokenizer]
        command += ["--book-url", server.url.replace("/v1", "/book.txt"), "--no-cache", "--exact-tg"]
        command += ["--pp", CONTEXT, "--tg", case.reply_tokens, "--runs", REPETITIONS]
        # It keeps the book under HOME.
        _run([*command, "--format", "json", "--save-result", report], os.environ | {"HOME": str(scratch)})
    (row,) = json.loads(report.read_text())["benchmarks"]
    # The medians of its raw values, as for bench: the means that it prints would suffer more from noise.
    generation, prompt, ttft_ms = (
        median(row[name]["values"]) if row[name] else float("inf")
        for name in ("tg_throughput", "pp_throughput", "e2e_ttft")
    )
    return _errors(case.pace, generation, prompt, ttft_ms / 1000)


def _cell(error: float, unit: str) -> str:
    if error == float("inf"):
        return "none"
    return f"{error:+z,.{1 if abs(error) < 100 else 0}f}{unit}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rate", type=int, choices=(20, 200, 2000), help="only the cases with this rate")
    rate = parser.parse_args().rate
    peer, tokenizer = install_peer()
    print("| Tokens/s | Stream | Generation: bench | llama-benchy | Prompt: bench | llama-benchy |", end=" ")
    print("First token: bench | llama-benchy |\n|--:|---|--:|--:|--:|--:|--:|--:|")
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases():
            if rate and case.pace.generation != rate:
                continue
            ours, theirs = run_bench(case, Path(scratch)), run_peer(case, Path(scratch), peer, tokenizer)
            cells = [
                _cell(vars(errors)[name], " ms" if name == "ttft_ms" else "%")
                for name in vars(ours)
                for errors in (ours, theirs)
            ]
            print(f"| {case.pace.generation:,} | {case.manner} | {' | '.join(cells)} |", flush=True)
            if not (ours.within(TARGET) and ours.within(NOISE, beyond=theirs)):
                missed.append(f"{case.pace.generation:,} tokens/s, {case.manner}")
    if missed:
        sys.exit(f"\nOff target, or behind {PEER} beyond noise: {'; '.join(missed)}.")
    print(f"\nIn every case bench is within 2% and 5 ms, and at most 0.5 points and 1 ms behind {PEER}.")


if __name__ == "__main__":
    main()
