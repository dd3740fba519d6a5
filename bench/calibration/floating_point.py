"""The problems whose right answers an exact comparison rejects. The rule is `page.FLOATING_POINT_RULE`."""

import json
import re

from bench.calibration.records import FloatingPoint, Reach
from bench.core.enums import Profile
from bench.tasks.livecodebench_gen.task import LiveCodeBench
from bench.tasks.prepared import LoadedTask

_ALLOWS_AN_ERROR = re.compile(r"(absolute|relative) error|within 10 ?\^ ?\{?-\d+\}? of the", re.IGNORECASE)
_FLOAT_FROM_FLOATS = re.compile(r"\bfloat\b.*->.*\bfloat\b")
_DECIMAL = re.compile(r"\d\.\d")


def is_out_of_reach(columns: dict[str, str]) -> bool:
    inexact = _ALLOWS_AN_ERROR.search(columns["question_content"]) or _FLOAT_FROM_FLOATS.search(
        columns["starter_code"]
    )
    return bool(inexact) and any(
        _DECIMAL.search(test["output"]) for test in json.loads(columns["public_test_cases"])
    )


def find_floating_point(loaded: LoadedTask) -> FloatingPoint:
    task = loaded.task
    assert isinstance(task, LiveCodeBench)
    ids = {item.id for item in loaded.items if is_out_of_reach(task.problem(item).fields)}
    samples = {profile: {item.id for item in loaded.sample(profile)} for profile in Profile}
    return FloatingPoint(
        ids=sorted(ids),
        reach={name: Reach(problems=len(s), out_of_reach=len(s & ids)) for name, s in samples.items()},
    )
