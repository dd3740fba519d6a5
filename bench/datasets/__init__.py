"""Pinned downloads, the cache, the mirror, and users' own files of items."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with a label, the bytes so far, and the total where it is known."""
