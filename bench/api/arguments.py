"""Arguments that several functions of the API share."""

from collections.abc import Iterable

from bench.core.enums import Profile
from bench.core.settings import one_of


def profile_of(name: str | None) -> Profile | None:
    return None if name is None else one_of("--profile", name, Profile)


def listed(given: object) -> list[str]:
    """An option that can be repeated takes one value or several."""
    if given is None:
        return []
    return [*map(str, given)] if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]
