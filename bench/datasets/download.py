"""A download that survives a broken connection, and shows up under its name only when it is whole."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import httpx

from bench.core.errors import BenchError, InputError
from bench.core.files import lock
from bench.core.retry import LONGEST_RETRY_AFTER_S, pause_s, retry_after_s
from bench.datasets import Progress

MOST_SETBACKS = 6
"""How often in a row a request is sent again without bringing a new byte."""
_TIMEOUT = httpx.Timeout(300, connect=15)

log = logging.getLogger("bench")


class _InterruptedError(Exception):
    """The download stopped for a reason that may pass."""

    def __init__(self, reason: str, wait_s: float | None = None) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


def hf_endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def download(
    url: str,
    target: Path,
    *,
    label: str,
    progress: Progress | None = None,
    check: Callable[[Path], object] | None = None,
) -> None:
    """Fetch `url` to `target`, going on from what an earlier try left in a hidden `.part` file.

    `check` sees the whole file before it gets its name, and refuses it by raising `BenchError`.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f".{target.name}.part")
    with _own(part, target, label) as file:
        if file is None:
            return
        while True:
            resumed = _size(file) > 0
            _complete(url, file, label, progress)
            try:
                if check:
                    check(part)
                break
            except BenchError:
                if not resumed:
                    part.unlink()
                    raise
                file.truncate(0)  # The earlier bytes may be the damaged ones.
        os.fsync(file.fileno())
        part.replace(target)


@contextmanager
def _own(part: Path, target: Path, label: str) -> Iterator[BinaryIO | None]:
    """The part file, open and locked. None if another process finished the download while we waited."""
    while True:
        with part.open("ab") as file, ExitStack() as held:
            try:
                try:
                    held.enter_context(lock(part, wait=False))
                except BlockingIOError:
                    log.info("Waiting for another bench, which is downloading %s.", label)
                    held.enter_context(lock(part))
                is_ours = os.path.samestat(part.stat(), os.fstat(file.fileno()))
            except FileNotFoundError:  # The other process has renamed or deleted it.
                is_ours = False
            if is_ours or target.exists():
                yield file if is_ours else None
                return


def _size(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)


def _complete(url: str, file: BinaryIO, label: str, progress: Progress | None) -> None:
    most, setbacks = _size(file), 0
    while True:
        try:
            _try(url, file, label, progress)
            return
        except (httpx.UnsupportedProtocol, httpx.InvalidURL, ValueError, ImportError):
            # httpx raises the last two for a proxy that it cannot use, such as a SOCKS one.
            raise InputError(
                f"The address for {label}, or the proxy for it, is not an HTTP URL.",
                "HF_ENDPOINT, HTTPS_PROXY and ALL_PROXY must start with https:// or http://.",
            ) from None
        except (httpx.RequestError, _InterruptedError) as error:
            if _size(file) > most:
                most, setbacks = _size(file), 0
            asked_s = error.wait_s if isinstance(error, _InterruptedError) else None
            if setbacks == MOST_SETBACKS or (asked_s or 0) > LONGEST_RETRY_AFTER_S:
                raise BenchError(
                    f"Could not download {label} from {httpx.URL(url).host}: {str(error) or 'timed out'}.",
                    "Run the command again to go on from here. With no network, set BENCH_MIRROR to a copy.",
                ) from None
            if asked_s:
                log.info("Downloading %s is paused: %s.", label, error)
            time.sleep(pause_s(setbacks, asked_s))
            setbacks += 1
        finally:
            file.flush()


def _try(url: str, file: BinaryIO, label: str, progress: Progress | None) -> None:
    done = _size(file)
    # Ranges count the bytes as sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"}
    if done:
        headers["Range"] = f"bytes={done}-"
    if url.startswith(f"{hf_endpoint()}/") and (token := os.environ.get("HF_TOKEN", "").strip()):
        if not (token.isascii() and token.isprintable()):
            raise InputError("HF_TOKEN holds a character that no token can have.", "Copy it again.")
        headers["Authorization"] = f"Bearer {token}"  # httpx drops it on a redirect to another host.
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=_TIMEOUT) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and (
            response.headers.get("Content-Range") == f"bytes */{done}"
        ):
            return
        start, total = _extent(response, label)
        if start != done:
            file.truncate(0)
            if start != 0:
                raise _InterruptedError("the server sent another range than was asked for")
            done = 0
        for chunk in response.iter_bytes():
            done += file.write(chunk)
            if progress:
                progress(label, done, total)
        if total is not None and done < total:
            raise _InterruptedError("the file ended early")


def _extent(response: httpx.Response, label: str) -> tuple[int | None, int | None]:
    """Where the response's bytes start in the file, and the file's size."""
    status, headers = response.status_code, response.headers
    if status == httpx.codes.OK:
        length = headers.get("Content-Length", "")
        return 0, int(length) if length.isdigit() and "Content-Encoding" not in headers else None
    if status in (httpx.codes.PARTIAL_CONTENT, httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE):
        extent = re.fullmatch(r"bytes (\d+)-\d+/(?:(\d+)|\*)", headers.get("Content-Range", ""))
        return (int(extent[1]), int(extent[2]) if extent[2] else None) if extent else (None, None)
    if response.is_server_error or status in (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS):
        wait_s = retry_after_s(headers)
        asks = f", and asks to wait {wait_s:,.0f} s" if wait_s else ""
        raise _InterruptedError(f"the host answers {status}{asks}", wait_s)
    denied = status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
    raise BenchError(
        f"{response.url.host} answered {status} {response.reason_phrase} for {label}.",
        f"Check {'HF_TOKEN and ' if denied else ''}HF_ENDPOINT, or set BENCH_MIRROR to a copy of the data.",
    )
