import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.graders.math.boxes import last_box
from bench.graders.math.equality import same_math
from bench.graders.math.latex import clean_gold, tidy


@pytest.mark.parametrize(
    ("reply", "box"),
    [
        (r"First \boxed{1}, but in fact \boxed{\frac{1}{2}}.", r"\frac{1}{2}"),
        (r"\boxed {\{1, 2\}}", r"\{1, 2\}"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        (r"\boxed{\boxed{3}}", "3"),
        (r"\\boxed{3}", "3"),
        (r"\boxed{3}. It stands within \boxed{}, as asked.", "3"),
        (r"\boxed{3}. I was to write \boxed{answer}, or \boxed{\text{Final Answer}}, or \boxed{...}.", "3"),
        (r"\boxed{3}. No: \boxed{\text{answer is 4}}", r"\text{answer is 4}"),
        ("<|begin_of_box|>3<|end_of_box|>", "3"),
        ("The answer is 3.", None),
        (r"\boxed{}", None),
        (r"\boxed{3}, or rather \boxed{\frac{1}{2}", None),
    ],
)
def test_the_last_box(reply, box):
    assert last_box(reply) == box


@pytest.mark.parametrize(
    ("raw", "gold"),
    [
        ("\frac{1}{2}", r"\frac{1}{2}"),
        (r"So it is $\boxed{7}$.", "7"),
        (r"$\sqrt{2}$.", r"\sqrt{2}"),
        (r"\( 30° \)", r"30^\circ"),
        (r"\frac{1}{2^{5}", r"\frac{1}{2^{5}}"),
        (r"\boxed{\frac{1}{2}", r"\frac{1}{2}"),
        (r"The least value of \(n\) is \(12\).", "12"),
        ("$1$ or $2$", "$1$ or $2$"),
        (r"\, 5\ ", "5"),
    ],
)
def test_golds_are_cleaned(raw, gold):
    assert clean_gold(raw) == gold


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        (r"\frac{1}{2}", "0.5"),
        (r"\frac{1}{3}", "0.333333"),
        (r"\frac{5}{2}", r"2\frac{1}{2}"),
        (r"\frac{\sqrt{2}}{2}", r"\dfrac1{\sqrt2}"),
        (r"\sqrt{3+2\sqrt{2}}", r"1+\sqrt{2}"),
        (r"2\sqrt{2}", "2√2"),
        ("45", r"\theta = 45°."),
        ("25", r"25\%"),
        ("0.25", r"25\%"),
        ("12", r"12 \text{ cm}^2"),
        ("12 cm", "12"),
        ("7", "007"),
        ("7", "**7**"),
        (r"\frac{x^2}{2}", r"\frac{x²}{2}"),
        ("0.001", "10⁻³"),
        ("12", r"12 \text{ cm²}"),
        ("12", r"12 \text{ m}²"),
        ("0.5", "½"),
        ("5000000", r"5 \text{ Millionen}"),
        ("0", "0.0"),
        ("72", r"2^3 \cdot 3^2 = 8 \cdot 9 = 72"),
        ("1234567", r"1{,}234{,}567"),
        ("1234567", r"1\,234\,567"),
        ("1234567", r"N=1,\!234,\!567"),
        ("5000000", r"5 \text{ million}"),
        (r"3 \cdot \binom{6}{3}", r"3 \binom{6}{3}"),
        ("6", "2(3)"),
        (r"\frac{3}{2}", r"3\left(\frac{1}{2}\right)"),
        ("3", r"\log_2(8)"),
        ("3", r"\log_{2}\left(8\right)"),
        ("9", r"\bigl(1+2\bigr)^2"),
        ("4", r"k_{\max} = 4"),
        (r"\frac{1}{3!^{2}}", r"\frac{1}{36}"),
        (r"\dfrac {n^2} 4 + \dfrac n 2", r"\frac{n(n+2)}{4}"),
        (r"\frac{1 \pm \sqrt{5}}{2}", r"x = \frac{1 \pm \sqrt{5}}{2}"),
        (r"\frac{1 \pm \sqrt{5}}{2}", r"\frac{1-\sqrt5}{2}, \frac{1+\sqrt5}{2}"),
        (r"\frac{1}{2^{100}}", "4^{-50}"),
        ("2^{2000} - 6", "2(2^{1999} - 3)"),
        ("n + m", "m + n"),
        ("f(x) = 2x", "f(x) = x + x"),
        ("2", r"\sum_{n=0}^{\infty} \frac{1}{2^n}"),
        ("1", "(-1)^{2^{30}}"),
        (r"\frac{1}{6}", r"\Pr(A \mid B) \Rightarrow p = \frac{1}{6}"),
        ("2^{2^{99}}", "N = 2^{2^{99}}"),
    ],
)
def test_equal_answers(gold, answer):
    assert same_math(gold, tidy(answer))


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("1200974", "1201054"),
        (r"\frac{1}{3}", "0.333"),
        ("12", r"12 \text{ or } 13"),
        ("12", r"12 \text{ or more}"),
        ("3", r"3 \text{ if } n > 1, 4 \text{ otherwise}"),
        ("5", r"5 \text{ million}"),
        ("5", r"5 \text{ billion}"),
        ("5", "2(3)"),
        ("12", r"1\quad 2"),
        ("3", "1 2"),
        ("0", r"1\,000"),
        ("2m", "2"),
        ("(1, 2)", "(2, 1)"),
        ("x < 1", r"x \le 1"),
        (r"\frac{1}{2^{100}}", r"\frac{1}{2^{99}}"),
        (r"\frac{\pi}{2^{100}}", r"\frac{\pi}{2^{99}}"),
        (r"\frac{1}{2^{100}}", "0.0"),
        ("0", "0.0000001"),
        ("0.00000002", "0.00000003"),
        ("2^{2000} - 6", "2^{2000} - 5"),
        (r"\frac{1}{2} \max A + 3", r"\frac{1}{2}"),
        (r"\frac{1}{2}", r"\frac{1}{2} \max A + 3"),
        (r"1 \pm \sqrt{2}", r"1 + \sqrt{2}"),
        ("1", r"\frac{1}{0}"),
    ],
)
def test_different_answers(gold, answer):
    assert not same_math(gold, tidy(answer))


@pytest.mark.parametrize(
    "answer",
    ["9^{9^{9^9}}", "9^{9^{9^{9^{9^9}}}}", "(10^{9})!", "2^{2^{40}}", "x = 99999999!", "1+" * 10**6 + "1"],
    ids=lambda answer: answer[:20],
)
def test_what_would_take_hours_to_work_out_is_not_accepted(answer):
    assert not same_math(r"\sqrt{2}", answer)


@pytest.mark.parametrize(
    ("box", "outcome"),
    [
        ("4", "wrong"),
        (r"\sqrt{5}", "wrong"),
        (r"2x = 8 \;\Rightarrow\; x = 4", "wrong"),
        (r"\text{I cannot tell from 2 or 3 clues.}", "no_answer"),
        ("(" * 30 + "3" + ")" * 30, "no_answer"),
    ],
)
def test_a_box_that_cannot_be_read_is_not_called_wrong(own, box, outcome):
    task, (item,) = own("math", "question,answer\nWhat is 1 + 2?,3\n")
    assert task.grade(item, rf"\boxed{{{box}}}").outcome == outcome


def test_no_text_from_a_box_is_compiled_as_python():
    # An audit hook cannot be removed, hence a process of its own.
    script = r"""
import sys
from bench.graders.math.equality import same_math
seen = []
sys.addaudithook(lambda event, details: event == "compile" and "zebra" in str(details[0]) and seen.append(1))
for box in sys.argv[1:]:
    for gold in (r"\sqrt{2}", "x = 2y", "1, 2"):
        assert not same_math(gold, box)
assert not seen
"""
    boxes = [
        "zebra(1)",
        "__import__('zebra')",
        r"\text{zebra(1)}",
        r"\operatorname{zebra}(1)",
        r"\sum_{n=1}^{\infty} \frac{1}{(n + f_{zebra}(1))^2}",
        r"\sum_{n=1}^{\infty} \frac{1}{(n + \text{zebra})^2}",
    ]
    subprocess.run([sys.executable, "-c", script, *boxes], check=True)


fractions = st.builds(Fraction, st.integers(1, 10**4), st.integers(1, 10**30))


@settings(max_examples=40)
@given(fractions, fractions, st.integers(2, 9))
def test_fractions_are_equal_just_when_their_values_are(one, other, factor):
    gold = rf"\frac{{{one.numerator}}}{{{one.denominator}}}"
    assert same_math(gold, f"{one.numerator * factor}/{one.denominator * factor}")
    assert same_math(gold, f"{other.numerator}/{other.denominator}") == (one == other)


balanced = st.recursive(
    st.sampled_from(["1", "x", r"\{", r"\}", "+"]), lambda s: st.tuples(s, s).map("{%s}%s".__mod__)
)


@given(st.text("{}\\boxed "), balanced, st.text("{} .$"))
def test_a_closed_box_is_found_whatever_surrounds_it(before, content, after):
    assert last_box(rf"{before}\boxed{{{content}}}{after}") == content
