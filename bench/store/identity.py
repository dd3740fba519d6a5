"""What makes two runs, or two commands on one run, the same."""

import json
import os
import platform
import re
from collections.abc import Mapping

from pydantic import BaseModel, JsonValue

from bench import __version__
from bench.core.chat import Settings
from bench.core.errors import shortened
from bench.server.info import ServerInfo
from bench.store.records import Environment, Launch, RunInfo
from bench.store.run import Run

_SECRET = re.compile(
    r"(?i)(^|[_-])(api_?key|key|secret|password|authorization|credentials?|(?<=auth_)token|(?<=access_)token|(?<=api_)token)$|^token$"
)
_NOT_RECORDED = "(not recorded)"
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


class Change(BaseModel):
    setting: str
    a: JsonValue
    b: JsonValue

    def __str__(self) -> str:
        a, b = (shortened(json.dumps(value, ensure_ascii=False)) for value in (self.a, self.b))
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
            return _NOT_RECORDED if _SECRET.search(name) else _URL_CREDENTIALS.sub("", value)
        return value

    return settings.model_copy(update={"extra_body": clean("", settings.extra_body)})


def lacks_secrets(settings: Settings) -> bool:
    """Whether `recordable` took a key out of these settings."""
    return _NOT_RECORDED in json.dumps(settings.extra_body)


def changes_since_speed(run: Run, model: str, server: ServerInfo | None = None) -> list[Change]:
    """How `model` on `server` differs from the model whose speed the run holds."""
    if (timed := run.read_speed()) is None:
        return []
    changes = model_changes(timed.model, model)
    return changes + [
        change for route in timed.routes.values() for change in weight_changes(route.server, server)
    ]


def model_changes(a: str, b: str) -> list[Change]:
    return [Change(setting="model", a=a, b=b)] if a != b else []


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


def launch_changes(a: Launch, b: Launch) -> list[Change]:
    """In how bench started the server."""
    facts: list[dict[str, JsonValue]] = [
        {"server flags": each.shown, "the file's contents": each.file_id} for each in (a, b)
    ]
    folders = Change(setting="the folders in the server's command", a=a.command_id, b=b.command_id)
    return _differences(*facts) or [folders] * (folders.a != folders.b)


def sampling_changes(a: ServerInfo, b: ServerInfo) -> list[Change]:
    """In the server's own sampling, where both sides tell it. It matters under `--sampling server`."""
    if not (a.sampling and b.sampling):
        return []
    return _differences(
        *(
            {f"the server's {name}": value for name, value in told.items()}
            for told in (a.sampling, b.sampling)
        )
    )


def setting_changes(a: Settings, b: Settings) -> list[Change]:
    return _differences(a.model_dump(mode="json"), b.model_dump(mode="json"))


def changes(a: RunInfo, b: RunInfo) -> list[Change]:
    """Everything recorded that differs between two runs and could move a score."""
    return _differences(_facts(a, b), _facts(b, a))


def _facts(info: RunInfo, other: RunInfo) -> dict[str, JsonValue]:
    facts: dict[str, JsonValue] = {"model": info.model, "bench": info.environment.bench}
    facts |= info.settings.model_dump(mode="json") if info.settings else {}
    facts |= (
        info.server.model_dump(exclude={"slots", "sampling", "size_bytes", "supports_tools"})
        if info.server
        else {}
    )
    if info.server and info.settings and info.settings.server_samples:
        facts["server's sampling"] = dict(info.server.sampling or {})
    facts |= {"concurrency": info.concurrency, "dropped_fields": [*info.dropped_fields]}
    if info.launch and other.launch:
        facts["server flags"] = info.launch.shown
    facts["system_in_user"] = info.system_in_user
    for task in info.data.keys() & other.data.keys():
        facts[f"{task} data"] = [file.sha256[:12] for file in info.data[task]]
        facts[f"{task} replies"] = info.imported.get(task, "server")
        facts |= {f"{task} {name}": value for name, value in info.graders.get(task, {}).items()}
    return facts


def _differences(a: Mapping[str, JsonValue], b: Mapping[str, JsonValue]) -> list[Change]:
    return [
        Change(setting=name, a=a.get(name), b=b.get(name))
        for name in sorted({*a, *b})
        if a.get(name) != b.get(name)
    ]
