"""Rules for the spelling and order of words."""

import re
from collections import Counter
from itertools import pairwise
from string import ascii_lowercase

from bench.graders.instructions.checker import Count, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import Text, bare, trim

_TWO_CONSONANTS = re.compile("[b-df-hj-np-tv-z]{2}")
_PRIMES = frozenset(n for n in range(2, 100) if all(n % divisor for divisor in range(2, n)))


@checker("words:alphabet")
def initials_follow_the_alphabet(text: Text) -> bool:
    places = [ascii_lowercase.find(word[0]) for word in text.plain_words]
    return min(places, default=-1) >= 0 and all((a + 1) % 26 == b for a, b in pairwise(places))


@checker("words:vowel")
def uses_three_vowels(text: Text) -> Tally:
    if "\n" in text.raw.strip():
        return counted(text.raw.strip().count("\n"), "exactly", 0, "line break(s)")
    return counted(len(set("aeiou").intersection(text.raw.lower())), "at most", 3, "different vowel(s)")


@checker("words:consonants")
def all_have_consonant_clusters(text: Text) -> Tally:
    count = sum(not _TWO_CONSONANTS.search(chunk.lower()) for chunk in text.chunks)
    return counted(count, "exactly", 0, "word(s) without a consonant cluster")


@checker("words:palindrome")
def has_ten_palindromes(text: Text) -> Tally:
    count = sum(len(word) >= 5 and word == word[::-1] for word in text.plain_words)
    return counted(count, "at least", 10, "palindrome(s) of five letters or more")


@checker("words:prime_lengths")
def all_have_prime_lengths(text: Text) -> Tally:
    count = sum(len(word) not in _PRIMES for word in bare(text.raw).split())
    return counted(count, "exactly", 0, "word(s) whose length is not prime")


@checker("words:start_verb", Model.SENTENCES, Model.TAGGER)
def starts_with_verb(text: Text) -> bool:
    # The tagger works left to right and looks two tokens ahead, so the rest cannot change the first tag.
    tags = text.english.tags(text.tokens[:3])
    return bool(tags) and "VB" in tags[0]


@checker("words:repeats")
def limits_repeats(text: Text, small_n: Count) -> Tally:
    most = max(Counter(text.plain_words).values(), default=0)
    return counted(most, "at most", small_n, "use(s) of any word")


@checker("words:odd_even_syllables")
def syllable_counts_alternate(text: Text) -> bool:
    import syllapy

    return all((a + b) % 2 for a, b in pairwise(map(syllapy.count, text.plain_words)))


@checker("words:no_consecutive")
def neighbours_differ_in_initial(text: Text) -> Tally:
    count = sum(a[0] == b[0] for a, b in pairwise(text.plain_words))
    return counted(count, "exactly", 0, "neighbour(s) with the same initial")


@checker("words:paragraph_last_first")
def lines_end_as_they_start(text: Text) -> bool:
    lines = (trim(line.strip().lower()).split() for line in text.lines)
    return all(words[0] == words[-1] for words in lines if words)
