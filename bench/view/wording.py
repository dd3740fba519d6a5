"""The templates, and how figures and texts are written in them."""

import json
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.core.errors import shortened
from bench.store.records import RunInfo
from bench.store.scores import Score, TaskScore
from bench.suite.lengths import length_in
from bench.tasks.base import Item
from bench.view import markup
from bench.view.journals import Place
from bench.view.runs import key_of

EMPTY = "–"
_PREVIEW = 220


def points(found: Score | TaskScore | None) -> str:
    if found is None or found.score is None:
        return EMPTY
    return f"{found.score:.1f}" + (f" ± {found.stderr:.1f}" if round(found.stderr or 0, 1) else "")


def length(place: Place | None, in_tokens: bool) -> str:
    if place is None:
        return ""
    if in_tokens and place.tokens is not None:
        return f"{place.tokens:,} token{'' if place.tokens == 1 else 's'}"
    return f"{place.size / 1000:,.1f} kB" if place.size >= 1000 else f"{place.size} bytes"


def preview(item: Item[Any] | None) -> str:
    """The first words of the question."""
    asked = [message["content"] for message in item.messages if message["role"] == "user"] if item else []
    return re.sub(r"\A#+ \w+:", "", asked[-1][:_PREVIEW]).strip() if asked else ""


def labels(groups: dict[str, str]) -> str:
    """A bare number would say nothing, so it keeps its group's name."""
    return " · ".join(
        f"{name} {each}" if each.replace(".", "").isdigit() else each for name, each in groups.items()
    )


def value(found: object) -> str:
    if found is None:
        return EMPTY
    return shortened(found if isinstance(found, str) else json.dumps(found, ensure_ascii=False), 400)


def settings(info: RunInfo) -> dict[str, object]:
    """What the run was made with, without what it left to the server."""
    facts: dict[str, object] = {"model": info.model, "hardware": info.hardware, "note": info.note}
    facts |= info.settings.model_dump(mode="json") if info.settings else {"replies": "imported"}
    if info.server:
        facts |= info.server.model_dump(include={"software", "version", "quantisation", "context_size"})
    return {name.replace("_", " "): each for name, each in facts.items() if each not in (None, {}, [])}


def indented(found: object) -> Markup:
    """JSON in colours. What a model wrote keeps its layout, since a fault may be in it."""
    text = found if isinstance(found, str) else json.dumps(found, ensure_ascii=False, indent=2)
    return markup.code(text, "json" if text.lstrip()[:1] in ("{", "[") else "")


def _printed(found: object) -> object:
    return markup.visible(found) if isinstance(found, str) and not isinstance(found, Markup) else found


TEMPLATES = Environment(
    loader=PackageLoader("bench.view"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printed,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "number": "{:,}".format,
    "points": points,
    "reply_length": length,
    "preview": preview,
    "context_length": length_in,
    "labels": labels,
    "value": value,
    "settings": settings,
    "indented": indented,
    "key": key_of,
    "plain": markup.plain,
    "markdown": markup.markdown,
    "formula": markup.formula,
}
