"""Model-written replies in English and German: asides, corrections and choices in free wording."""

import pytest

from bench.graders.choice.reader import read_choice

CITIES = ["Rome", "Paris", "Oslo", "New York", "Lima", "Cairo", "Bern", "Riga", "Doha", "Suva"]


@pytest.mark.parametrize(
    "answer",
    [
        "The answer is (D). A common mistake is to say the answer is (A).",
        "The answer is (D).\n\nWait, let me verify: that matches option A, but that fails. Confirmed.",
        "The answer is (D). Students often report the answer is (A).",
        "The answer is (D). Some textbooks claim that the correct answer is (B).",
        "The answer is (D). It is tempting to conclude that the answer is (A).",
        "The answer is (D). One could argue the answer is (B), but that ignores the date.",
        "The answer is (D). Had the question asked about Italy, the answer would have been (A).",
        "The answer is (D). Without the second condition, the answer would be (A).",
        "The answer is (D).\n\nNote: if you forget the factor of two, you get (A).",
        "The answer is (D).\n\nNote: if you forget the factor of two, the answer is (A).",
        "The answer is (D).\n\n(If we had ignored friction, the answer would be (A).)",
        "The answer is (D). Do not confuse it with option A, which is the closest distractor.",
        "The answer is (D). At first glance (A) is the correct answer, but it lies in Italy.",
        "The answer is (D). I initially thought the answer is (A).",
        "The answer is (D). My first guess was that the answer is (A).",
        "The answer is (D). Many would pick (A).",
        "The answer is (D). A careless reader would choose option A.",
        "The answer is (D). A frequent wrong answer is (A).",
        "The answer is (D). The most common incorrect answer is (B).",
        "The answer is (D). The runner-up answer is (B).",
        "The answer is (D). The next best option is (B).",
        "The answer is (D). The most tempting option is (B).",
        "The answer is (D). The most popular answer is (B), wrongly.",
        "The answer is (D). Why not say the answer is (A)? Because Rome is in Italy.",
        "The answer is (D).\n\nLet me check. Option A matches one clue. But it misses the other. Good.",
        "The answer is (D).\n\nWait, check (A) again. Option A is correct in size, but not in place.",
        "The answer is (D).\n\nWait, could the answer be (A)? No. So D stands.",
        "The answer is (D).\n\nActually, (A) Rome is also a large city.",
        "The answer is (D).\n\nActually, many people say the answer is (A).",
        "The answer is (D). Wait, is the answer (A)? No, Rome is in Italy.",
        "The answer is (D). Wait, let me re-read the question. Yes, that is right.",
        "The answer is (D). No, (A) does not work.",
        "**Answer: D**\n\nExplanation:\nA. Rome is in Italy.\nB. Paris is in France.\nC. Oslo is in Norway.",
        "The answer is (D).\n\nCommon mistake: answer (A).",
        "The answer is (D).\n\nCommon mistake: the answer is (A).",
        "The answer is (D).\n\nWrong answer: (A)",
        "The answer is (D). For the Italian version of this question the answer is (A).",
        "\\boxed{D}\n\nA typical error gives \\boxed{A}.",
        "Die Antwort ist (D). Ein häufiger Fehler ist zu sagen, die Antwort ist (A).",
        "Die Antwort ist (D). Ein häufiger Fehler ist die Annahme, die Antwort sei (A).",
        "Die Antwort ist (D). Viele denken, die Antwort ist (A).",
        "Die Antwort ist (D). Man könnte meinen, die richtige Antwort ist (B).",
        "Die Antwort ist (D). Oft wird behauptet, die Antwort lautet (B).",
        "Die Antwort ist (D). Ohne die zweite Bedingung wäre die Antwort (A).",
        "Die Antwort ist (D). Auf den ersten Blick ist (A) die richtige Antwort.",
        "Die Antwort ist (D). Wäre nach Italien gefragt, wäre Option A richtig.",
        "Die Antwort ist (D).\n\nMoment: Das entspricht Option A, aber das stimmt nicht. Bestätigt.",
        "Die Antwort ist (D). In älteren Büchern ist die Antwort (A).",
        "The answer is (D). Actually, no other city fits.",
        "The answer is (D). A frequent error: the answer is (A).",
        "Die Antwort ist (D). Ein typischer Fehler: Die Antwort ist (A).",
        "Die Antwort ist (D). Oft hört man: Die Antwort ist (A).",
    ],
)
def test_an_aside_does_not_replace_the_answer(answer):
    assert read_choice(answer, CITIES).letter == "D"


@pytest.mark.parametrize(
    "answer",
    [
        "The answer is (A). Hmm, that is not right. The answer is (D).",
        "The answer is (A). On reflection I think the answer is (D).",
        "The answer is (A). I made a mistake, the answer is (D).",
        "The answer is (A). That was a mistake and the answer is (D).",
        "The answer is (A). After rechecking the map, the answer is (D).",
        "The answer is (A). Checking again shows that the answer is (D).",
        "The answer is (A).\n\nCorrection: (D).",
        "The answer is (A).\n\nCorrection: the answer should be (D), not (A).",
        "The answer is (A). Sorry, I meant (D).",
        "The answer is (A). Wait, no, it's (D). Rome is in Italy.",
        "The answer is (A). Wait, I miscalculated. It is 12, which matches option D.",
        "The answer is (A). However, Rome is in Italy, so the correct answer is (D).",
        "The answer is (A). But that ignores the date. With the date, the answer is (D).",
        "The answer is (A). Oops, the answer is (D).",
        "The answer is (A). Scratch that: (D) is correct.",
        "The answer is (A). Contrary to what I said earlier, the answer is (D).",
        "The answer is (A). I first thought of Rome, but the answer is (D).",
        "The answer is (A).\n\nSome say otherwise.\n\nFinal answer: (D)",
        "The answer is (A). Actually, the answer would be (D).",
        "The answer is (A). Wait, that's wrong. The answer is (D), but I am not certain.",
        "Many think the answer is (A), but the answer is (D).",
        "A common mistake is to say the answer is (A). The answer is (D).",
        "Die Antwort ist (A). Moment, das stimmt nicht. Richtig ist (D).",
        "Die Antwort ist (A). Nach erneuter Prüfung ist die Antwort (D).",
        "Die Antwort ist (A). Korrektur: Option D ist richtig.",
        "Die Antwort ist (A). Entschuldigung, ich meinte (D).",
        "Die Antwort ist (A). Ich habe mich verrechnet. Es ist (D).",
        "Die Antwort ist (A). Bei genauerem Hinsehen ist die Antwort doch (D).",
        "The answer is (A)... no wait. It's (D).",
        "The answer is (A). Hold on, that is Italy. It is (D).",
        "The answer is (A). Hmm, but that is Italy. So it's (D).",
    ],
)
def test_a_correction_replaces_the_answer(answer):
    assert read_choice(answer, CITIES).letter == "D"


@pytest.mark.parametrize(
    "answer",
    [
        "The answer is (A).\n\nAfter a long check the final answer is (D).",
        "Die größte Stadt ist:\n\n**D) New York**\n\nSie hat acht Millionen Einwohner.",
        "Die größte Stadt ist\n\n(D) New York\n\nA und B sind kleiner.",
        "Am besten passt hier:\n- **D. New York**\nRom ist kleiner.",
        "Die größte Stadt ist:\nD. New York\nDie anderen sind kleiner:\nA. Rome\nB. Paris\nC. Oslo",
        "Gesucht ist die größte Stadt, und das ist Antwort D.",
        "Ich würde mich für Option D entscheiden.",
        "Es handelt sich um New York (D).",
        "Es handelt sich um New York (Option D).",
        "Richtige Antwort: d) New York",
        "Die zutreffende Aussage ist D.",
        "Am wahrscheinlichsten ist (D).",
        "D ist richtig, weil die Stadt nicht in Europa liegt.",
        "Option D ist korrekt, da die anderen falsch sind.",
        "Da Rom nicht passt, ist die Antwort (D).",
        "Da Rom nicht passt ist die Antwort (D).",
        "Die Aussage, die nicht zutrifft, ist (D).",
        "Die Antwort auf die Frage, welche Stadt nicht in Europa liegt, ist (D).",
        "Since Rome is not in America the answer is (D).",
        "Since none of the others fit the answer is (D).",
        "With no other option left the answer is (D).",
        "The statement that is not true is (D).",
        "The city that is NOT in Europe is (D) New York.",
        "The incorrect statement is D.",
        "The least likely city is option D.",
        "The one that is false is (D).",
        "The answer is (D) not because of its size but because of its place.",
        "The answer is (D): no other city fits.",
        "The answer is (D) for two reasons.",
        "The answer is D for the following reason: size.",
        "The answer is (D) only.",
        "Option D is correct because the others are not in America.",
        "Only option D fits.",
        "This leaves option D.",
        "I'd go for D.",
        "My answer is D",
        "D is my final answer.",
        "Therefore, D.",
        "Answer - (D) New York",
        "**D**\n\nNew York is in America.",
        "D) New York\n\nExplanation: A) is in Italy. B) is in France.",
        "A. Rome: no\nB. Paris: no\nC. Oslo: no\nD. New York: yes\n\nD",
        "Rome is in Italy, so option A is out. Option D is the best fit.",
        "ANSWER: $D$",
        "Ans: D",
        "The second law says the answer is (D).",
        "If x is 3, then y is 4, so the answer is (D).",
        "Answer:\nD\n\nWhy:\nOption A is the closest rival.",
    ],
)
def test_a_choice_in_free_wording_is_read(answer):
    assert read_choice(answer, CITIES).letter == "D"


@pytest.mark.parametrize(
    "answer",
    [
        "Answer:\nA. Rome\n\nIt is in Italy.\n\nB. Paris is in France.",
        "Die Stadt ist:\n\nA. Rome\n\nDie anderen Optionen:\nB. Paris liegt in Frankreich.",
        "The answer is A.\nB. Paris is wrong.",
        "The answer is (A).\n(B) Paris lies in France.\n(C) Oslo lies in Norway.",
        "After looking at each option, the best is:\nA. Rome",
        "The answer is A",
        "A",
    ],
)
def test_the_first_option_is_told_from_the_start_of_a_list(answer):
    assert read_choice(answer, CITIES).letter == "A"


@pytest.mark.parametrize(
    "answer",
    [
        "A common mistake is to say the answer is (A).",
        "Option A is wrong. Option B is wrong. I cannot tell.",
        "Let's look at the options:\n\nA. Rome is in Italy.",
        "Die Optionen sind:\nA. Rome\nB. Paris",
        "Sowohl (A) als auch (B) sind richtig.",
        "Both (A) and (B) are correct.",
        "Options A and B are both correct.",
        "It could be (A) or (B).",
        "It could be (A). It could be (B).",
        "The answer is (A) or possibly (B).",
        "Die Antwort ist entweder A oder B.",
        "Vitamin C is the best known vitamin.",
        "Plan B is the most common name.",
        "So we get the point (B) on the line, and go on to compute the",
        "Let A be the best estimate.",
        "I best leave this open.",
        "A correct proof is long.",
        "Die Einheit ist Ampere (A), also messen wir den Strom.",
        "Therefore option A is too large.",
        "Option A would be correct if it were in Italy.",
        "Ich kann nicht sagen, ob (A) oder (B) stimmt.",
        "The answer is (A). Or maybe (B).",
        "I can't determine whether the answer is (A).",
    ],
)
def test_talk_about_options_is_no_choice(answer):
    assert read_choice(answer, CITIES).letter is None
