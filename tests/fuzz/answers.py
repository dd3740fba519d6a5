"""Fuzz the answer readers. Needs `pip install atheris`.

python -m tests.fuzz.answers readers -max_total_time=600
python -m tests.fuzz.answers math -max_total_time=600

Bytes stand for words that the readers look for, because coverage cannot see into a regular expression.
"""

import signal
import sys

import atheris

with atheris.instrument_imports(include=["bench"]):
    from bench.core.enums import Outcome
    from bench.graders.choice.reader import read_choice
    from bench.graders.math.boxes import last_box
    from bench.graders.math.equality import same_math
    from bench.graders.math.latex import bare, clean_gold, tidy
    from bench.graders.thinking import split_reply, unknown_markers
    from bench.suite.model import TaskSpec
    from bench.tasks.base import Item
    from bench.tasks.own.exact import OwnExact

PROSE = (
    "The answer is |Answer:|Die Antwort ist |(A)|(B)|(X)|I|a|option |**|\n|\n\n| or | and |Wait, no"
    "| is correct| is the correct answer"
    "|if |not |matches |So |Paris|Rome|none of |<think>|</think>|[THINK]|[/THINK]|```"
    "|<answer>|\\boxed{|\\text{|\\frac{|⟦|⟧|. |, |which is |12|1,000|ß|İ|（Ｃ）|\u0301|\u00a0|assistantfinal"
)
LATEX = (
    r"\frac{1}{2};\frac;\sqrt;{;};^;_;!;=;x;n;2;9;10;0.5;,;\pm;\pi;\infty;\cdot;\left(;\right);\binom{5}{2}"
    r";\text{ or };\text{a};\%;\sum_{n=1}^{9};\int_0^1;dx;\log;\sin;\lfloor;\rfloor;\le;\in;\cup;\{;\};f(x)"
    r";\begin{pmatrix};\end{pmatrix};&;\\;\,;^\circ;\operatorname;\lim_{x\to0};\max;1,000;√;-;+;/;(;)"
)
GOLDS = ("2", r"\frac{1}{2}", r"2\sqrt{2}", "x = 2n", "(1, 2)", "0.25")
EXACT = OwnExact(TaskSpec(name="exact", category="fuzz", file="unused", type="exact"), {})


class OutOfTime(BaseException):
    """Stands for the worker's limit on processor time."""


def spelled(data, words):
    return "".join(chr(byte) if byte < 128 else words[byte % len(words)] for byte in data)


def readers(data):
    text, *options = spelled(data, PROSE.split("|")).split("\0")
    options = [*options[:8], "Paris", "12 m"]
    parts = split_reply(text)
    thinking, answer = parts.thinking, parts.answer
    assert all(marker in answer for marker in unknown_markers(answer))
    assert (thinking, answer) == (thinking.strip(), answer.strip())
    assert parts.opened_unseen <= (answer != text.strip())
    assert read_choice(text, options).letter in (None, *"ABCDEFGHIJ"[: len(options)])
    assert read_choice(f"{text}\n\nFinal answer: (B)", options).letter == "B"
    assert len(last_box(text) or "") <= len(text)
    bare(clean_gold(text))
    if answer:
        assert EXACT.grade(Item("0", [], ["Paris"]), answer).outcome is not Outcome.FAILED


def math(data):
    box = tidy(spelled(bytes(byte | 128 for byte in data[:12]), LATEX.split(";")))
    signal.setitimer(signal.ITIMER_PROF, 3)
    try:
        assert same_math(GOLDS[len(data) % len(GOLDS)], box) in (True, False, None)
    except OutOfTime:
        print(f"out of time: {box!r}", file=sys.stderr)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def run_out(*_):
    raise OutOfTime


if __name__ == "__main__":
    target = {"readers": readers, "math": math}[sys.argv.pop(1)]
    if target is math:
        same_math("1", "1.0")
        signal.signal(signal.SIGPROF, run_out)
    atheris.Setup([*sys.argv, "-timeout=120", "-max_len=200", "-len_control=0"], target)
    atheris.Fuzz()
