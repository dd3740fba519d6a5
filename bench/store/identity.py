"""What makes two runs, or two sittings of one run, the same."""

import json
import os
import platform
import re

from pydantic import BaseModel, JsonValue

from bench import __version__
from bench.core.chat import Settings
from bench.server.info import ServerInfo
from bench.store.records import Environment, RunInfo

_SECRET = re.compile(
    r"(?i)(^|[_-])(api_?key|key|secret|password|authorization|credentials?|(?<=auth_)token|(?<=access_)token|(?<=api_)token)$|^token$"
)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


class Change(BaseModel):
    setting: str
    a: JsonValue
    b: JsonValue

    def __str__(self) -> str:
        a, b = (json.dumps(value, ensure_ascii=False) for value in (self.a, self.b))
        return f"{self.setting} ({a}, now {b})"


def this_environment() -> Environment:
    return Environment(
        bench=__version__,
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        runtime=os.environ.get("BENCH_RUNTIME") or "native",
        base_image=os.environ.get("BENCH_IMAGE_BASE") or None,
    )


def recordable(settings: Settings) -> Settings:
    """`settings` without the keys and URL credentials that a proxy may take in the request's body."""

    def clean(name: str, value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {key: clean(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [clean(name, inner) for inner in value]
        if isinstance(value, str):
            return "(not recorded)" if _SECRET.search(name) else _URL_CREDENTIALS.sub("", value)
        return value

    return settings.model_copy(update={"extra_body": clean("", settings.extra_body)})


def weight_changes(a: ServerInfo | None, b: ServerInfo | None) -> list[Change]:
    """Signs of other weights, or of other software, which tells of weights in other terms.

    Only what both sides tell can count, and a proxy does not tell what is behind it.
    """
    if a is None or b is None:
        return []
    facts = ["quantisation"]
    if a.software == b.software:
        facts += ["model_file", "weights"]
    elif not (a.proxy or b.proxy):
        facts += ["software"]
    told = [Change(setting=fact, a=getattr(a, fact), b=getattr(b, fact)) for fact in facts]
    return [fact for fact in told if fact.a and fact.b and str(fact.a).lower() != str(fact.b).lower()]


def setting_changes(a: Settings, b: Settings) -> list[Change]:
    return _differences(a.model_dump(), b.model_dump())


def changes(a: RunInfo, b: RunInfo) -> list[Change]:
    """Everything recorded that differs between two runs and could move a score."""
    return _differences(_facts(a, b), _facts(b, a))


def _facts(info: RunInfo, other: RunInfo) -> dict[str, JsonValue]:
    facts: dict[str, JsonValue] = {"model": info.model, "bench": info.environment.bench}
    facts |= info.settings.model_dump() if info.settings else {}
    facts |= info.server.model_dump(exclude={"slots"}) if info.server else {}
    facts |= {"concurrency": info.concurrency, "dropped_fields": [*info.dropped_fields]}
    for task in info.data.keys() & other.data.keys():
        facts[f"{task} data"] = [file.sha256[:12] for file in info.data[task]]
        facts[f"{task} replies"] = info.imported.get(task, "server")
        facts |= {f"{task} {name}": value for name, value in info.graders.get(task, {}).items()}
    return facts


def _differences(a: dict[str, JsonValue], b: dict[str, JsonValue]) -> list[Change]:
    return [
        Change(setting=name, a=a.get(name), b=b.get(name))
        for name in sorted(a | b)
        if a.get(name) != b.get(name)
    ]
