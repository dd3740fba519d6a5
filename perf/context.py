"""What the whole suite `context` costs bench itself, beside its shortest length: `python -m perf.context`.

It needs Linux. The model is a fake that answers at once.
"""

from bench.testing.server import FakeModel, Request, Script
from perf.timed_runs import time_bench


def main() -> None:
    def answer(request: Request) -> Script:
        request.body["messages"][-1]["content"] = ""  # Else the fake would keep every prompt.
        return Script("The answer is 1.")

    print("| profile full | requests | first request after | memory |\n|---|---|---|---|")
    for label, tasks in (("only context_1k", ["--task=context_1k"]), ("all lengths", [])):
        with FakeModel(answer) as server:
            server.context_size = 2**18
            found = time_bench([server], "--suite=context", "--profile=full", *tasks)
        print(
            f"| {label} | {len(server.requests):,} | {found.first_request_s:.2f} s | {found.peak_mb:.0f} MB |"
        )


if __name__ == "__main__":
    main()
