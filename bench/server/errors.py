"""How a request can fail, sorted by what the caller should do about it.

ServerError
├── UnavailableError     the server is down, loading or busy: wait, or use another
├── BrokenReplyError     this request broke: ask again, a few times
│   └── CrowdedError     ask again with fewer requests at once
├── RejectedError        asking again cannot help this item
│   └── TooLongError     the prompt does not fit the context
└── UnauthorisedError    asking again cannot help any item
"""

from bench.core.errors import BenchError


class ServerError(BenchError):
    pass


class UnavailableError(ServerError):
    def __init__(
        self, cause: str, remedy: str = "", *, retry_after_s: float | None = None, answered: bool = False
    ) -> None:
        super().__init__(cause, remedy)
        self.retry_after_s = retry_after_s
        self.answered = answered
        """Something is there and said to wait, so this is no mistyped address."""


class BrokenReplyError(ServerError):
    pass


class CrowdedError(BrokenReplyError):
    pass


class RejectedError(ServerError):
    pass


class TooLongError(RejectedError):
    pass


class UnauthorisedError(ServerError):
    status = 2
