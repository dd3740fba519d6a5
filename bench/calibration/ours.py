"""Our judge, asked in the same way as the official one."""

import time
from contextlib import ExitStack
from dataclasses import replace

from bench.calibration.official import Ruling
from bench.calibration.solutions import Solution
from bench.sandbox.judge import Judge, Limits
from bench.tasks.livecodebench_gen.task import extract_code

NO_CODE = "no code"


class Ours(ExitStack):
    """A sandbox's limits are fixed, so there is one for each set of limits in use."""

    def __init__(self) -> None:
        super().__init__()
        self._judges: dict[Limits, Judge] = {}

    def judge(self, solution: Solution, limits: Limits | None = None, *, ordinary: bool = False) -> Ruling:
        judge = self._started(replace(limits or Limits(), seconds=solution.seconds))
        start = time.perf_counter()
        code = extract_code(solution.answer)
        if not code.strip():
            return Ruling(False, NO_CODE, time.perf_counter() - start, 0)
        problem = solution.problem()
        found = judge.judge(code, problem.tests(), problem.function, ordinary=ordinary)
        return Ruling(found.passed, found.reason, time.perf_counter() - start, found.peak_bytes)

    def _started(self, limits: Limits) -> Judge:
        if limits not in self._judges:
            self._judges[limits] = self.enter_context(Judge(limits))
        self._judges[limits].start()
        return self._judges[limits]
