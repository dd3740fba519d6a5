"""What a reply says around its answer: an error that others make, or a second guess."""

import re

_REACH = 200
_REPORTS_AN_ERROR = re.compile(
    r"\b(?:(?:common|typical|frequent|classic|popular|tempting|(?:häufig|typisch|verbreitet|beliebt)e\w?)"
    r" (?:mistake|error|misconception|pitfall|trap|(?:wrong|incorrect) answer|fehler|irrtum)"
    r"|(?:many|some|most) (?:people|students)(?: \w+)? (?:say|think|believe|assume|answer|get)"
    r"|mistakenly|it is tempting|oft hört man|viele (?:sagen|denken|glauben)|fälschlich\w*)\b"
    r"(?!.*\b(?:but|however|so|thus|correct\w*|actual\w*|real|aber|doch|also|richtig\w*)\b)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_SECOND_GUESS = re.compile(
    r"[\s.*$)]*+(?:(?:or|oder),? (?:maybe|perhaps|possibly|vielleicht|doch|it (?:could|might|may))"
    r"|alternatively,? (?:it|the answer) (?:could|might|may))\b",
    re.IGNORECASE,
)


def is_reported_error(text: str, position: int) -> bool:
    """Whether the sentence presents what stands at `position` as a mistake of others."""
    return bool(_REPORTS_AN_ERROR.search(_SENTENCE_END.split(text[max(0, position - _REACH) : position])[-1]))


def guesses_again(text: str, position: int) -> bool:
    """Whether the answer that ends at `position` is followed by words such as "Or maybe"."""
    return bool(_SECOND_GUESS.match(text, position))
