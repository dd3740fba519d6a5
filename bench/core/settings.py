"""From the settings that a user names to `Settings`. The command line and the Python API share the checks."""

import json
import math
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack

from bench.core.chat import SAMPLING, Settings
from bench.core.enums import Thinking
from bench.core.errors import InputError, suggest
from bench.core.text import read_text

Choice = TypeVar("Choice", bound=StrEnum)

MAX_SYSTEM_BYTES = 1_000_000
_MAX_BODY, _MAX_BRACKETS = 100_000, 100
_RANGES: dict[str, tuple[float, float]] = {
    "temperature": (0, math.inf),
    "top_p": (0, 1),
    "top_k": (0, 2**31 - 1),
    "min_p": (0, 1),
    "presence_penalty": (-2, 2),
    "seed": (0, 2**31 - 1),
    "max_tokens": (1, math.inf),
}
_WHOLE = ("top_k", "seed", "max_tokens")
_OWN_FIELDS = {
    "model": "Use --model.",
    "temperature": "Use --temperature.",
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "Use --max-tokens."),
    **dict.fromkeys(
        ("messages", "stream", "n"), "Leave it out: each request streams one reply to one prompt."
    ),
}


class SettingOptions(TypedDict, total=False):
    """The options of `bench run` that can move a score. None means that one is not given."""

    temperature: float | None
    top_p: float | None
    top_k: int | None
    min_p: float | None
    presence_penalty: float | None
    sampling: str | None
    """`server` leaves the five above to the server."""
    seed: int | str | None
    """`none` sends no seed."""
    max_tokens: int | None
    system: str | None
    """The text, or `@` and the path of its file."""
    thinking: str | None
    extra_body: str | Mapping[str, Any] | None
    keep_loops: bool | None


def choose_settings(base: Settings | None = None, **options: Unpack[SettingOptions]) -> Settings:
    """`base`, or else the defaults, with what the options name."""
    if unknown := sorted(options.keys() - SettingOptions.__annotations__.keys()):
        raise InputError(
            f"There is no option '{unknown[0]}'.", suggest(unknown[0], [*SettingOptions.__annotations__])
        )
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    chosen = {name: _number(name, given[name]) for name in _RANGES if name in given}
    if "sampling" in given:
        _require_server_sampling(given)
        chosen |= dict.fromkeys(SAMPLING)
    update: dict[str, Any] = chosen
    if "system" in given:
        update["system"] = _system(given["system"])
    if "thinking" in given:
        update["thinking"] = one_of("--thinking", given["thinking"], Thinking)
    if "extra_body" in given:
        update["extra_body"] = parse_extra_body(given["extra_body"])
    if given.get("keep_loops"):
        update["cut_loops"] = False
    settings = (base or Settings(cut_loops=True)).model_copy(update=update)
    for name in ("seed", *SAMPLING):
        if name in settings.extra_body and (name == "seed" or getattr(settings, name) is not None):
            raise InputError(f"--extra-body cannot set `{name}` too.", f"Use {_option(name)} alone.")
    return settings


def one_of(option: str, typed: str, kind: type[Choice]) -> Choice:
    try:
        return kind(str(typed).strip().lower())
    except ValueError:
        raise InputError(
            f"{option} cannot be {str(typed)[:40]!r}.", f"Choose from: {', '.join(kind)}."
        ) from None


def checked(option: str, value: object, low: float, high: float = math.inf, *, whole: bool = False) -> Any:
    """`value` as a number, if it is a finite one from `low` to `high`."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (math.isfinite(number) and low <= number <= high) or (whole and not number.is_integer()):
        span = f"of {low:,.10g} or more" if high == math.inf else f"from {low:,.10g} to {high:,.10g}"
        raise InputError(
            f"{option} cannot be {str(value)[:40]}.",
            f"Give a {'whole' if whole else 'finite'} number {span}.",
        )
    return int(number) if whole else number


def parse_extra_body(body: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """The value of `--extra-body`, without fields that would break the request or hide a setting."""
    example = """Give a JSON object in single quotes, such as '{"repeat_penalty": 1.1}'."""
    if body is None:
        return {}
    try:
        text = body if isinstance(body, str) else json.dumps(dict(body))
        if len(text) > _MAX_BODY or text.count("{") + text.count("[") > _MAX_BRACKETS:
            raise InputError(
                f"--extra-body has over {_MAX_BODY:,} characters or {_MAX_BRACKETS} brackets.", example
            )
        fields = json.loads(text.removeprefix("\ufeff"))
        json.dumps(fields, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"--extra-body is not valid JSON: {error}.", example) from None
    if not isinstance(fields, dict):
        raise InputError("--extra-body is not a JSON object.", example)
    if ours := sorted(fields.keys() & _OWN_FIELDS.keys()):
        raise InputError(f"--extra-body cannot set `{ours[0]}`.", _OWN_FIELDS[ours[0]])
    return fields


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _number(name: str, value: object) -> float | None:
    if name == "seed" and str(value).strip().lower() == "none":
        return None
    if name == "top_p" and value == 0:
        raise InputError(
            "--top-p cannot be 0, which leaves no token to choose.", "Give a number above 0, up to 1."
        )
    number: float = checked(_option(name), value, *_RANGES[name], whole=name in _WHOLE)
    return number


def _require_server_sampling(given: Mapping[str, object]) -> None:
    if str(given["sampling"]).strip().lower() != "server":
        raise InputError(
            f"--sampling cannot be {str(given['sampling'])[:40]!r}.",
            "Its only value is `server`. For sampling of your own, use --temperature, --top-p and the like.",
        )
    if named := [name for name in SAMPLING if name in given]:
        raise InputError(
            f"--sampling server sends no sampling settings, so it cannot go with {_option(named[0])}.",
            "Leave out one of the two.",
        )


def _system(typed: str) -> str:
    text, source = typed, "--system"
    if typed.startswith("@"):
        path = Path(typed[1:]).expanduser()
        if not path.exists() or path.is_dir():
            raise InputError(
                f"--system names the file {typed[1:200]!r}, but there is no such file.",
                "Check the path. Text that begins with @ has to go into a file.",
            )
        if path.stat().st_size > MAX_SYSTEM_BYTES:
            raise InputError(f"{path} is over 1 MB, too much for a system text.", "Shorten it.")
        text, source = read_text(path), str(path)
    if not text.strip():
        raise InputError(f"The system text in {source} is empty.", "Write some, or leave out --system.")
    return text.strip()
