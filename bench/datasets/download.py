"""A download that survives a broken connection, and shows up under its name only when it is whole."""

import fcntl
import logging
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import httpx

from bench.core.errors import BenchError, InputError
from bench.datasets import Progress

PAUSES_S = (0.5, 1.0, 2.0, 4.0)
"""The waits between attempts in a row that bring no new byte."""
_TIMEOUT = httpx.Timeout(300, connect=15)


class _InterruptedError(Exception):
    """Worth another attempt."""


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
    """Fetch `url` to `target`, going on from what an earlier attempt left in a hidden `.part` file.

    `check` sees the whole file before it gets its name, and refuses it by raising `BenchError`.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f".{target.name}.part")
    with part.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logging.getLogger("bench").info("Waiting for another bench, which is downloading %s.", label)
            fcntl.flock(file, fcntl.LOCK_EX)
        if not (part.exists() and os.path.samestat(part.stat(), os.fstat(file.fileno()))):
            # Another process dealt with this file while we waited for the lock.
            if not target.exists():
                download(url, target, label=label, progress=progress, check=check)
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


def _size(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)


def _complete(url: str, file: BinaryIO, label: str, progress: Progress | None) -> None:
    most, pauses = _size(file), iter(PAUSES_S)
    while True:
        try:
            _attempt(url, file, label, progress)
            return
        except (httpx.UnsupportedProtocol, httpx.InvalidURL, ValueError, ImportError):
            # httpx raises the last two for a proxy that it cannot use, such as a SOCKS one.
            raise InputError(
                f"The address for {label}, or the proxy for it, is not an HTTP URL.",
                "HF_ENDPOINT, HTTPS_PROXY and ALL_PROXY must start with https:// or http://.",
            ) from None
        except (httpx.RequestError, _InterruptedError) as error:
            if _size(file) > most:
                most, pauses = _size(file), iter(PAUSES_S)
            if (pause := next(pauses, None)) is None:
                raise BenchError(
                    f"Could not download {label} from {httpx.URL(url).host}: {str(error) or 'timed out'}.",
                    "Run the command again to go on from here. With no network, set BENCH_MIRROR to a copy.",
                ) from None
            time.sleep(pause)
        finally:
            file.flush()


def _attempt(url: str, file: BinaryIO, label: str, progress: Progress | None) -> None:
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
        raise _InterruptedError(f"status {status}")
    denied = status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
    raise BenchError(
        f"{response.url.host} answered {status} {response.reason_phrase} for {label}.",
        f"Check {'HF_TOKEN and ' if denied else ''}HF_ENDPOINT, or set BENCH_MIRROR to a copy of the data.",
    )
