"""Rules for the spelling and order of words."""

import re
from collections import Counter
from itertools import pairwise
from string import ascii_lowercase

from bench.graders.instructions.checker import Count, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.text import Text, bare, trim

_TWO_CONSONANTS = re.compile("[b-df-hj-np-tv-z]{2}")
_PRIMES = frozenset(n for n in range(2, 100) if all(n % divisor for divisor in range(2, n)))


@checker("words:alphabet")
def initials_follow_the_alphabet(text: Text) -> bool:
    places = [ascii_lowercase.find(word[0]) for word in text.plain_words]
    return min(places, default=-1) >= 0 and all((a + 1) % 26 == b for a, b in pairwise(places))


@checker("words:vowel")
def uses_three_vowels(text: Text) -> bool:
    return "\n" not in text.raw.strip() and len(set("aeiou").intersection(text.raw.lower())) <= 3


@checker("words:consonants")
def all_have_consonant_clusters(text: Text) -> bool:
    return all(_TWO_CONSONANTS.search(chunk.lower()) for chunk in text.chunks)


@checker("words:palindrome")
def has_ten_palindromes(text: Text) -> bool:
    return sum(len(word) >= 5 and word == word[::-1] for word in text.plain_words) >= 10


@checker("words:prime_lengths")
def all_have_prime_lengths(text: Text) -> bool:
    return _PRIMES.issuperset(map(len, bare(text.raw).split()))


@checker("words:start_verb", Model.SENTENCES, Model.TAGGER)
def starts_with_verb(text: Text) -> bool:
    # The tagger works left to right and looks two tokens ahead, so the rest cannot change the first tag.
    tags = text.english.tags(text.tokens[:3])
    return bool(tags) and "VB" in tags[0]


@checker("words:repeats")
def limits_repeats(text: Text, small_n: Count) -> bool:
    return max(Counter(text.plain_words).values(), default=0) <= small_n


@checker("words:odd_even_syllables")
def syllable_counts_alternate(text: Text) -> bool:
    import syllapy

    return all((a + b) % 2 for a, b in pairwise(map(syllapy.count, text.plain_words)))


@checker("words:no_consecutive")
def neighbours_differ_in_initial(text: Text) -> bool:
    return all(a[0] != b[0] for a, b in pairwise(text.plain_words))


@checker("words:paragraph_last_first")
def lines_end_as_they_start(text: Text) -> bool:
    lines = (trim(line.strip().lower()).split() for line in text.lines)
    return all(words[0] == words[-1] for words in lines if words)
