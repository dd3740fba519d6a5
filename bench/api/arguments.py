"""Arguments that several functions of the API share."""

from collections.abc import Iterable
from contextlib import suppress

from bench.core.enums import Profile
from bench.core.errors import InputError
from bench.core.settings import checked, one_of

_MOST_AT_ONCE = 1024


def profile_of(name: str | None) -> Profile | None:
    return None if name is None else one_of("--profile", name, Profile)


def listed(given: object) -> list[str]:
    """An option that can be repeated takes one value or several."""
    if given is None:
        return []
    return [*map(str, given)] if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


def concurrency_of(given: int | None) -> int | None:
    return None if given is None else checked("--concurrency", given, 1, _MOST_AT_ONCE, whole=True)


def margin_of(option: str, given: float) -> float:
    """A margin in points or percent."""
    with suppress(InputError):
        if 0 < (margin := float(checked(option, given, 0, 100))) < 100:
            return margin
    raise InputError(
        f"{option} cannot be {str(given)[:40]}.", "Give a number above 0 and below 100, such as 3."
    )
