"""Runs as the first process of the official side's container, and hands solutions to upstream's own code.

A message in either direction is eight bytes of length and then JSON. The first request holds the files of
a checkout, or none for the installed package. Each later one holds a solution and its tests.
"""

import _thread
import json
import os
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

NOBODY = 65534


class Upstream:
    def __init__(self, files: dict[str, str]) -> None:
        for name, source in files.items():
            path = Path("/tmp/checkout", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source, encoding="utf-8")
        sys.path.insert(0, "/tmp/checkout")
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        package = "lcb_runner" if files else "livecodebench"
        metrics = import_module(f"{package}.evaluation.compute_code_generation_metrics")
        self.evaluate = metrics.evaluate_generations_by_problem
        self.extract = import_module(f"{package}.utils.extraction_utils").extract_code
        self.style = import_module(f"{package}.lm_styles").LMStyle.OpenAIChat

    def judge(self, request: dict[str, Any], tests: str) -> dict[str, Any]:
        # Later than upstream's own last resort, for a solution that has stopped one of its helpers.
        signal.alarm((request["seconds"] + 1) * request["tests"] + 60)
        start = time.perf_counter()
        code = self.extract(request["answer"], self.style)
        [results], [facts] = self.evaluate(([code], {"input_output": tests}, False, request["seconds"]))
        seconds = time.perf_counter() - start
        signal.alarm(0)
        end_other_processes()
        return {
            "passed": all(result > 0 for result in results),
            "error_code": facts.get("error_code"),
            "seconds": seconds,
            "peak_bytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024,
        }


def end_other_processes() -> None:
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def end_with_input(descriptor: int) -> None:
    """The container must not outlive `bench`, even in the middle of a solution."""
    watch = select.poll()
    watch.register(descriptor, select.POLLHUP)
    watch.poll()
    os._exit(0)


def receive(requests: BinaryIO) -> str:
    return requests.read(int.from_bytes(requests.read(8)) or os._exit(0)).decode()


def send(replies: BinaryIO, reply: dict[str, Any]) -> None:
    data = json.dumps(reply).encode()
    replies.write(len(data).to_bytes(8) + data)
    replies.flush()


def main() -> None:
    if os.getpid() != 1:
        sys.exit("This program runs untrusted code and ends other processes: only `bench` starts it.")
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)

    def silence(*descriptors: int) -> None:
        for descriptor in descriptors:
            os.dup2(nothing, descriptor)

    # Solutions find empty standard streams, and cannot reach ours.
    silence(0, 1)
    os.register_at_fork(after_in_child=lambda: silence(2, requests.fileno(), replies.fileno()))
    signal.signal(signal.SIGALRM, lambda *_: os._exit(1))
    _thread.start_new_thread(end_with_input, (requests.fileno(),))
    upstream = Upstream(json.loads(receive(requests)))
    send(replies, {})
    while True:
        send(replies, upstream.judge(json.loads(receive(requests)), receive(requests)))


if __name__ == "__main__":
    main()
