"""What long thinking costs bench itself, in tags against in a field: `python -m perf.long_replies`.

It needs Linux and MMLU-Pro's data. The model is a fake that answers at once.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from bench.testing.server import FakeModel, Script
from perf.timed_runs import time_command

_STEPS = (
    "So if x < {n} and y > {n}, the list [a, b] holds {n} entries. ",
    "Wait, `f({n})` gives \\frac{{{n}}}{{7}}, and that is not option (C).\n\n",
    "Hmm, let me try it:\n```python\nprint(a[{n}] << 2)\n```\n",
    "Here the answer is (A) only if the {n} cases all agree, which is not certain. ",
)


def made_up_thinking() -> str:
    luck = random.Random(0)
    return "".join(luck.choice(_STEPS).format(n=luck.randrange(10**6)) for _ in range(3000))[:100_000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replies", type=int, default=3000)
    count = parser.parse_args().replies
    thinking = made_up_thinking()
    scripts = {
        "field": Script("The answer is (B).", thinking, completion_tokens=16_000),
        "tags": Script(f"<think>{thinking}</think>The answer is (B).", completion_tokens=16_000),
    }
    seconds: dict[str, dict[str, float]] = {"run": {}, "resume": {}, "score": {}}
    with tempfile.TemporaryDirectory() as results:
        bench = [sys.executable, "-m", "bench"]
        time_command([*bench, "fetch", "--task=mmlu_pro"])
        for way, script in scripts.items():
            with FakeModel(lambda _, script=script: script, slots=8) as server:  # type: ignore[misc]
                run = [
                    *bench,
                    "run",
                    "-m",
                    "fake",
                    f"--name={way}",
                    f"--base-url={server.url}",
                    "-t",
                    "mmlu_pro",
                ]
                run += ["--profile=full", f"--limit={count}", f"--results={results}"]
                seconds["run"][way] = time_command(run).wall_s
                seconds["resume"][way] = time_command(run).wall_s
            seconds["score"][way] = time_command([*bench, "score", way, f"--results={results}"]).wall_s
        with Path(results, "v2b/tags/replies/mmlu_pro.jsonl").open("rb") as file:
            first = json.loads(file.readline())
        Path(results, "one.jsonl").write_text(json.dumps({"id": first["id"], "reply": first["content"]}))
        options = ["-t", "mmlu_pro", "--name=tags", "--profile=full", f"--results={results}"]
        imported = time_command([*bench, "import", f"{results}/one.jsonl", *options])
    print(f"| {count:,} replies of 100 kB | measured |\n|---|---|")
    for step, times in seconds.items():
        ratio = times["tags"] / times["field"]
        print(f"| {step}: tags over field | {ratio:.2f} ({times['tags']:.1f} s and {times['field']:.1f} s) |")
    print(f"| importing one line | {imported.peak_mb:.0f} MB |")


if __name__ == "__main__":
    main()
