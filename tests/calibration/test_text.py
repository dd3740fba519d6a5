import pytest

from bench.calibration.records import Cause
from bench.calibration.references import Reference
from bench.calibration.text_causes import explain
from bench.core.enums import Outcome
from bench.suite.loader import choose_tasks, load_suite
from bench.tasks.base import Item, Verdict
from bench.tasks.registry import make_task
from tests.support import recorded

RIGHT, WRONG = Verdict(Outcome.CORRECT), Verdict(Outcome.WRONG)
ONLY_TEXT = ("--no-cases", "--no-floats")


def task(name):
    return make_task(choose_tasks(load_suite("v2b"), [name])[0], {})


def cause(name, key, reply, verdict, **reference):
    return explain(
        task(name),
        Item("1", [{"role": "user", "content": "Find all positive t."}], key),
        Reference(id="1", reply=reply, **reference),
        verdict,
    )


@pytest.mark.parametrize(
    ("reply", "verdict", "theirs", "expected"),
    [
        ("The answer is (B). No, the answer is (A).", RIGHT, "B", Cause.EARLIER),
        ("<think>The answer is (B).</think>The answer is (A).", RIGHT, "B", Cause.THINKING),
        ("Die Antwort ist **A**.", RIGHT, None, Cause.UNREAD),
        ("Route A costs more, and route A costs", WRONG, "A", Cause.UNSTATED),
        # Faults of our reader.
        ("The answer is (A).", WRONG, "A", None),
        ("The answer is (B).", RIGHT, None, None),
        ("All that remains is option A.", WRONG, "A", None),
        ("All that remains is option B.", RIGHT, None, None),
        ("The answer is (A). No, the answer is (B).", RIGHT, "B", None),
    ],
)
def test_choices(reply, verdict, theirs, expected):
    assert cause("mmlu_pro", {"letter": "A"}, reply, verdict, reference_answer=theirs) is expected


def test_another_right_answer():
    assert cause("mmlu_pro", {"letter": "A"}, "A", RIGHT, reference_answer="A", gold="B") is Cause.GOLD


@pytest.mark.parametrize(
    ("gold", "reply", "verdict", "second_opinion", "expected"),
    [
        ("12", "So it is 12.", WRONG, None, Cause.NO_BOX),
        ("12", r"<think>\boxed{12}</think>Twelve.", WRONG, None, Cause.THINKING),
        ("1200974", r"\boxed{1,201,054}", Verdict(Outcome.WRONG, "1,201,054"), None, Cause.ROUNDED),
        ("12", r"\boxed{12 \text{ or } 13}", WRONG, False, Cause.MATH_VERIFY),
        (r"\frac{1}{2}", r"\boxed{k_{\max}=\frac12}", RIGHT, False, Cause.EQUIVALENT),
        (r"1 \pm \sqrt{2}", r"\boxed{x=1-\sqrt2 \text{ or } x=1+\sqrt2}", RIGHT, None, Cause.EQUIVALENT),
        ("6", r"\boxed{N=\sum_{k=0}^{3} k}", RIGHT, False, Cause.EQUIVALENT),
        ("19", r"\boxed{100-x=81 \Rightarrow x=19}", RIGHT, False, Cause.WORKING),
        ("16", r"\boxed{\text{So she adds }16\text{ beads.}}", RIGHT, False, Cause.WORKING),
        (r"\log 2", r"\boxed{\ln 2}", RIGHT, False, Cause.LOGARITHM),
        ("$x^2+x$ OR $x(x+1)$", r"\boxed{x+x^2}", RIGHT, False, Cause.TWO_FORMS),
        ("52_8", r"\boxed{42}", RIGHT, False, Cause.BASE),
        ("t < 2", r"\boxed{(0, 2)}", RIGHT, False, Cause.POSITIVE),
        (r"\lceil n/2 \rceil", r"\boxed{\lfloor (n+1)/2 \rfloor}", RIGHT, False, Cause.WHOLE_NUMBERS),
        ("19", r"\boxed{18} or \boxed{19}", WRONG, True, Cause.HEDGE),
        # Faults of our grader.
        ("19", r"\boxed{x=19 \Rightarrow x+1=20}", RIGHT, False, None),
        ("4", r"\boxed{\text{So we get } x=3 \text{ or } x=4}", RIGHT, False, None),
        (r"\log 2", r"\boxed{\ln 3}", RIGHT, False, None),
        ("$x^2+x$ OR $x(x+1)$", r"\boxed{x^2}", RIGHT, False, None),
        ("52_8", r"\boxed{43}", RIGHT, False, None),
        ("t < 2", r"\boxed{(1, 2)}", RIGHT, False, None),
        (r"\lceil n/2 \rceil", r"\boxed{\lfloor n/2 \rfloor}", RIGHT, False, None),
        ("19", r"\boxed{18}. Wait: \boxed{19}", WRONG, True, None),
        ("12", r"\boxed{13}", RIGHT, False, None),
        ("12", r"\boxed{12.0}", Verdict(Outcome.WRONG, "12.0"), True, None),
    ],
)
def test_math(gold, reply, verdict, second_opinion, expected):
    assert cause("omni_math_gen", gold, reply, verdict, math_verify_correct=second_opinion) is expected


def test_instructions(calibrate, lines, mirror):
    rows = [
        {"id": 1001, "reply": "<think>Well, yes.</think>Hail to thee", "reference_correct": False},
        {
            "id": 1122,
            "reply": "we thank the whole team #a #b #c #d",
            "reference_correct": False,
            "reference_strict": [True, False],
        },
        {"id": 1000, "reply": "Too short, by far.", "reference_correct": True},
    ]
    report = calibrate(*ONLY_TEXT, "--replies", f"ifeval={lines('own.jsonl', rows)}", status=1)
    assert [(each["id"], each["cause"]) for each in report["text"][0]["disagreements"]] == [
        ("1001", Cause.THINKING),
        ("1122", Cause.RANDOM_LETTER),
        ("1000", None),
    ]


def test_recorded_replies(calibrate, shared, mirror, tmp_path):
    files = {"ifbench": "allenai-sample", "mmlu_pro": "llama-3.1-8b-instruct"}
    paths = {name: shared / "replies" / name / f"{model}.jsonl.gz" for name, model in files.items()}
    report = calibrate(*ONLY_TEXT, *(f"--replies={name}={path}" for name, path in paths.items()))
    ifbench, mmlu_pro = report["text"]
    assert ifbench["table"] == {"both_pass": 77, "only_ours": 0, "only_official": 0, "both_fail": 216}
    assert mmlu_pro["table"]["both_pass"] + mmlu_pro["table"]["only_official"] == 266
    assert Cause.UNSTATED in {each["cause"] for each in mmlu_pro["disagreements"]}
    written = "".join(path.read_text() for path in (tmp_path / "results").iterdir())
    assert not [
        row for row in recorded(paths["mmlu_pro"]) if len(row["reply"]) > 60 and row["reply"][-60:] in written
    ]
