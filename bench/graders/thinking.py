"""Tell a reply's thinking from its answer, where the server left the thinking in the text."""

import re
from bisect import bisect_left
from dataclasses import dataclass

_FORMATS = (
    ("<think>", "</think>"),  # DeepSeek, Qwen, GLM and most others
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<thought>", "</thought>"),  # EXAONE Deep
    ("<seed:think>", "</seed:think>"),  # Seed-OSS
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi-VL
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    (r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    (  # gpt-oss, with its special tokens or without
        r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>|\Aanalysis(?=(?-i:[A-Z]))",
        r"(?:<\|end\|>)?(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>|assistantfinal",
    ),
)
# Group 2n + 1 opens format n, and group 2n + 2 closes it. The look-ahead only saves time.
_TAG = re.compile(r"(?=[<\[◁Ha])(?:" + "|".join(f"({a})|({b})" for a, b in _FORMATS) + ")", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*```(?![^\n`]*`)", re.MULTILINE)
_WRAPPERS = (
    ("<answer>", "</answer>"),
    ("<response>", "</response>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|START_TEXT|>", "<|END_TEXT|>"),
    ("", "<|return|>"),
    ("", "<|end|>"),
    ("", "[END FINAL RESPONSE]"),
)
_QUOTES = ("`", "'", '"')
_NEARBY = 120


@dataclass(frozen=True, slots=True)
class Parts:
    thinking: str
    """What stood between thinking markers in the content."""
    answer: str
    """Empty if the thinking never ends."""
    opened_unseen: bool
    """Thinking ends that never began: the chat template put the opening marker into the prompt."""


def split_reply(content: str, *, reasoning: str = "", truncated: bool = False) -> Parts:
    """A reply's content in its parts, each stripped. `reasoning` is what arrived in a field of its own."""
    return _split(content)


def split_thinking(content: str) -> tuple[str, str]:
    """The thinking and the answer, both stripped. The answer is empty if the thinking never ends."""
    parts = _split(content)
    return parts.thinking, parts.answer


def opens_unseen(content: str) -> bool:
    """Whether thinking ends that never began: the chat template put the opening tag into the prompt."""
    return _split(content).opened_unseen


def _split(content: str) -> Parts:
    text = content.strip()
    fences = [fence.start() for fence in _FENCE.finditer(text)]
    thinking: list[str] = []
    answer: list[str] = []
    awaited: int | None = None
    opened_unseen = False
    start = 0
    for tag in _TAG.finditer(text):
        group = tag.lastindex or 0
        if awaited not in (None, group) or _in_code(fences, start, tag.start()):
            continue
        before, after = _beside(tag, start)
        if _is_quoted(before, after) or (awaited is None and _is_in_a_sentence(tag, before, after)):
            continue
        piece, start = text[start : tag.start()], tag.end()
        if group % 2:
            answer.append(piece)
            awaited = group + 1
        elif awaited is None and thinking and start == len(text):
            answer.append(piece)  # A spare closing tag after the answer.
        else:
            opened_unseen |= awaited is None and not thinking
            thinking.append(piece)
            awaited = None
    if awaited is not None:
        return Parts(_joined([*thinking, text[start:]]), "", opened_unseen)
    rest = _joined([*answer, text[start:]])
    return Parts(_joined(thinking), _unwrapped(rest) if thinking else rest, opened_unseen)


def _joined(pieces: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, pieces)))


def _in_code(fences: list[int], start: int, position: int) -> bool:
    """Both sides must agree, because thinking often leaves a code block open."""
    here = bisect_left(fences, position)
    return (here - bisect_left(fences, start)) % 2 == 1 and (len(fences) - here) % 2 == 1


def _beside(tag: re.Match[str], start: int) -> tuple[str, str]:
    """The nearby text on the tag's own line."""
    before = tag.string[max(start, tag.start() - _NEARBY) : tag.start()]
    after = tag.string[tag.end() : tag.end() + _NEARBY]
    return before.rpartition("\n")[2], after.partition("\n")[0]


def _is_quoted(before: str, after: str) -> bool:
    in_backticks = before.count("`") % 2 == 1 and after.count("`") % 2 == 1 and "```" not in before + after
    return in_backticks or (before.endswith(_QUOTES) and after.startswith(before[-1]))


def _is_in_a_sentence(tag: re.Match[str], before: str, after: str) -> bool:
    """Whether a tag that no open thinking accounts for is only being talked about."""
    if (tag.lastindex or 0) % 2:
        return bool(before.strip()) and not before.rstrip().endswith((".", "!", "?"))
    follows_its_opening = tag[0].replace("/", "") in before
    return follows_its_opening or (
        before.endswith(" ") and before[-2:-1].isalpha() and bool(re.match(r" [a-z]|[.,;:)]", after))
    )


def _unwrapped(answer: str) -> str:
    """Some models put the answer that follows their thinking into tags of its own."""
    for opening, closing in _WRAPPERS:
        if answer.startswith(opening):
            answer = answer.removeprefix(opening).removesuffix(closing).strip()
    return answer
