"""How many words there are, of any kind or of one."""

import re

from bench.graders.instructions.checker import Count, Percentage, Phrase, Relation, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import Text, bare, trim

_CONJUNCTIONS = frozenset({"and", "but", "for", "nor", "or", "so", "yet"})
_NAMES = """
    Abigail Alexander Amelia Andrew Aria Audrey Ava Benjamin Charlotte Chloe Christopher Claire Daniel David
    Elijah Ella Emma Ethan Gabriel Grace Hannah Harper Isabella Jackson Jacob Jonathan Joseph Layla Leo Liam
    Lily Lucas Mason Matthew Mia Nathan Nicholas Noah Nora Olivia Owen Penelope Ryan Samuel Scarlett Sophia
    Stella Thomas Victoria Zoe
"""
_PRONOUNS = """
    all any anybody anyone anything both each either everybody everyone everything he her hers herself him
    himself his i it its itself me mine my myself neither nobody none nothing our ours ourselves she some
    somebody someone something that their theirs them themselves these they this those us we what whatever
    which whichever who whoever whom whomever whose you your yours yourself yourselves
"""
_OVERLAP_TOLERANCE = 2


@checker("length_constraints:number_words")
def word_count(text: Text, relation: Relation, num_words: Count) -> Tally:
    return counted(len(text.word_runs), relation, num_words, "word(s)")


@checker("count:word_count_range")
def word_count_in_range(text: Text, min_words: Count, max_words: Count) -> Tally:
    count = len(text.word_runs)
    return Tally(min_words <= count <= max_words, f"{min_words:,} to {max_words:,} words", f"{count:,}")


@checker("count:unique_word_count")
def distinct_words(text: Text, n: Count) -> Tally:
    return counted(len({trim(chunk.lower()) for chunk in text.chunks}), "at least", n, "different word(s)")


@checker("count:conjunctions")
def distinct_conjunctions(text: Text, small_n: Count) -> Tally:
    # Distinct as written: "and", "And" and "and," are three.
    count = sum(trim(chunk).lower() in _CONJUNCTIONS for chunk in set(text.chunks))
    return counted(count, "at least", small_n, "different conjunction(s)")


@checker("count:person_names")
def distinct_names(text: Text, n: Count) -> Tally:
    names = set(_NAMES.split()).intersection(re.findall(r"\w+", text.raw))
    return counted(len(names), "at least", n, "name(s) from the list")


@checker("count:numbers")
def number_count(text: Text, n: Count) -> Tally:
    return counted(len(re.findall(r"\d+", bare(text.raw))), "exactly", n, "number(s)")


@checker("count:pronouns", Model.SENTENCES)
def pronoun_count(text: Text, n: Count) -> Tally:
    pronouns = set(_PRONOUNS.split())
    count = sum(token in pronouns for token in text.part(text.raw.replace("/", " ").lower()).tokens)
    return counted(count, "at least", n, "pronoun(s)")


@checker("ratio:stop_words", Model.STOP_WORDS)
def few_stop_words(text: Text, percentage: Percentage) -> bool | Tally:
    words = text.word_runs
    stop_words = sum(word.lower() in text.english.stop_words for word in words)
    if not words:
        return False
    share = stop_words / len(words) * 100
    return Tally(share <= percentage, f"at most {percentage:g}% stop words", f"{share:.2f}%")


def _trigrams(text: Text) -> set[tuple[str, str, str]]:
    return set(zip(text.tokens, text.tokens[1:], text.tokens[2:], strict=False))


@checker("ratio:overlap", Model.SENTENCES)
def trigram_overlap(text: Text, reference_text: Phrase, percentage: Percentage) -> bool | Tally:
    own = _trigrams(text)
    if not own:
        return False
    share = len(own & _trigrams(text.part(reference_text))) / len(own) * 100
    low, high = percentage - _OVERLAP_TOLERANCE, percentage + _OVERLAP_TOLERANCE
    return Tally(
        low <= share <= high, f"{max(low, 0):g}% to {min(high, 100):g}% shared trigrams", f"{share:.2f}%"
    )
