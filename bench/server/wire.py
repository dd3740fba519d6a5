"""Reading JSON whose shape nobody promises. A value of the wrong type counts as missing."""

import json
from typing import Any

Json = dict[str, Any]


def decode(data: bytes | bytearray | str, *, strict: bool = False) -> object:
    """The JSON value, or None if `data` is not JSON. Unless `strict`, text may hold control characters."""
    try:
        return json.loads(
            data if isinstance(data, str) else data.decode("utf-8-sig", "replace"), strict=strict
        )
    except (ValueError, RecursionError):
        return None


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def as_texts(value: object) -> list[str]:
    return [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else []


def as_text(value: object) -> str | None:
    return well_formed(value) if isinstance(value, str) and value else None


def as_count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 2**53 else None


def as_size(value: object) -> int | None:
    """A count for which 0 means that it is not known."""
    return as_count(value) or None


def as_figures(value: object) -> dict[str, float]:
    """The numbers of an object that could be a count or a time."""
    return {name: figure for name, figure in as_object(value).items() if as_count(figure) is not None}


def well_formed(text: str) -> str:
    """`text` with halves of a surrogate pair joined, and lone ones replaced, so that it can be stored."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def merged(first: Json, second: Json) -> Json:
    """`first` overruled by `second`, also inside an object such as `chat_template_kwargs` that both have."""
    both = {key for key in first.keys() & second.keys() if key in ("chat_template_kwargs", "options")}
    return first | second | {key: as_object(first[key]) | as_object(second[key]) for key in both}
