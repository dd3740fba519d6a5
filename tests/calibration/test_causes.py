"""A cause counts only with its evidence. The judges here are scripted, since load and chance cannot be."""

import pytest

from bench.calibration.code_causes import Judges, explain
from bench.calibration.official import Ruling, trial
from bench.calibration.records import Cause

QUICK, SLOW = Ruling(True, "", 0.1, 0), Ruling(True, "", 5, 0)
WRONG, LATE = Ruling(False, "wrong answer", 0.1, 0), Ruling(False, "time limit at test 1", 6, 0)
GREEDY = Ruling(False, "memory limit at test 1", 1, 0)


class Scripted:
    """Gives its first ruling, or its second once the limits are raised."""

    def __init__(self, usual, with_room=None):
        self.usual, self.with_room = usual, with_room or usual

    def judge(self, solution, limits=None):
        return self.with_room if limits or solution.seconds > 6 else self.usual


@pytest.mark.parametrize(
    ("ours", "official", "cause"),
    [
        (Scripted(LATE, SLOW), Scripted(SLOW), Cause.TIME),
        (Scripted(SLOW), Scripted(LATE, SLOW), Cause.TIME),
        (Scripted(LATE, SLOW), Scripted(QUICK), None),
        (Scripted(LATE), Scripted(SLOW), None),
        (Scripted(GREEDY, SLOW), Scripted(SLOW), Cause.MEMORY),
        (Scripted(GREEDY, WRONG), Scripted(SLOW), None),
        (Scripted(WRONG), Scripted(QUICK), None),
        (Scripted(QUICK), Scripted(WRONG), None),
    ],
)
def test_limits(ours, official, cause):
    judges = Judges(ours, official, older_stdin=True)
    assert explain(judges, trial("print(1)"), ours.usual, official.usual) is cause


def test_an_official_verdict_that_varies():
    judges = Judges(Scripted(QUICK), Scripted(QUICK), older_stdin=True)
    assert explain(judges, trial("print(1)"), QUICK, WRONG) is Cause.CHANCE


def test_our_own_unsteady_verdict_is_not_put_down_to_standard_input():
    judges = Judges(Scripted(QUICK), Scripted(QUICK), older_stdin=True)
    assert explain(judges, trial("print(1)"), WRONG, QUICK) is None
