"""From a run's settings to the fields of a request, and the check that the server heeds them."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from bench.core.chat import SAMPLING, Message, Settings
from bench.core.errors import InputError
from bench.server.backends.base import Backend
from bench.server.messages import with_system
from bench.server.wire import Json, as_count, as_object, merged

_NOT_EVERYWHERE = ("top_k", "min_p", "thinking")
"""The settings that OpenAI's API lacks, or that servers spell in several ways."""

log = logging.getLogger("bench")


def request_body(
    backend: Backend, messages: Sequence[Message], settings: Settings, fields: Mapping[str, Any]
) -> Json:
    body = settings.model_dump(include={*SAMPLING, "seed", "max_tokens"}, exclude_none=True)
    if settings.thinking:
        body |= backend.thinking_fields(settings.thinking)
    return merged({"messages": with_system(messages, settings.system), **body, **fields}, settings.extra_body)


def token_limit(body: Json) -> int:
    limit = as_count(body.get("max_completion_tokens")) or as_count(body.get("max_tokens"))
    return limit or Settings().max_tokens


def check_settings(backend: Backend, settings: Settings) -> None:
    # The temperature is left out: it has a default, which --extra-body may overrule.
    named = settings.model_dump(include={*SAMPLING, "thinking"} - {"temperature"}, exclude_none=True)
    for name, value in named.items():
        option = f"{_option(name)} {value}"
        fields = backend.thinking_fields(value) if name == "thinking" else {name: value}
        if _is_overruled(fields, settings.extra_body):
            raise InputError(
                f"--extra-body would overrule {option}.", "Give the setting in only one of them."
            )
        if remedy := backend.would_ignore(name, value):
            raise InputError(f"{backend.name} would ignore {option} for this model.", remedy)
    if not backend.knows_settings and (
        unsure := [_option(name) for name in _NOT_EVERYWHERE if name in named]
    ):
        log.warning(
            "bench cannot tell whether the server at %s heeds %s. It uses llama.cpp's and vLLM's fields.%s",
            backend.pages.address.url,
            " and ".join(unsure),
            " `bench doctor` with the same options checks the thinking." if settings.thinking else "",
        )


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _is_overruled(fields: Json, extra: Json) -> bool:
    return any(
        _is_overruled(value, as_object(extra[key])) if isinstance(value, dict) else value != extra[key]
        for key, value in fields.items()
        if key in extra
    )
