"""Failures that a user can act on. The command line prints them without a traceback.

BenchError          status 1: the work is incomplete, or a check failed
└── InputError      status 2: bad usage or input
"""


class BenchError(Exception):
    """An expected failure: what happened, and what to do next."""

    status = 1

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class InputError(BenchError):
    """The command, a file or the set-up is wrong, and running again unchanged cannot help."""

    status = 2
