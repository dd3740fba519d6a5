"""Rules for sentences, as NLTK finds them."""

from collections import Counter
from itertools import groupby, pairwise

from bench.graders.instructions.checker import Count, Relation, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import PUNCTUATION, TRIMMED, Text, bare


@checker("length_constraints:number_sentences", Model.SENTENCES)
def sentence_count(text: Text, relation: Relation, num_sentences: Count) -> Tally:
    return counted(len(text.sentences), relation, num_sentences, "sentence(s)")


def _endings(text: Text) -> Counter[str]:
    return Counter(sentence[-1] for sentence in text.sentences)


@checker("ratio:sentence_type", Model.SENTENCES)
def two_statements_for_each_question(text: Text) -> Tally:
    endings = _endings(text)
    found = f"{endings['.']:,} and {endings['?']:,}"
    return Tally(endings["."] == 2 * endings["?"], "twice as many statements as questions", found)


@checker("ratio:sentence_balance", Model.SENTENCES)
def sentence_kinds_balance(text: Text) -> Tally:
    endings = _endings(text)
    found = "/".join(str(endings[mark]) for mark in ".?!")
    balanced = endings["."] == endings["?"] == endings["!"]
    return Tally(balanced, "equally many statements, questions and exclamations", found)


@checker("ratio:sentence_words", Model.SENTENCES)
def three_equally_long_sentences(text: Text) -> Tally:
    lengths = [len(sentence.strip()) for sentence in text.sentences]
    if len(lengths) != 3:
        return counted(len(lengths), "exactly", 3, "sentence(s)")
    if len(set(lengths)) != 1:
        return Tally(False, "equally many characters in each sentence", "/".join(map(str, lengths)))
    words = text.part(" ".join(text.sentences)).plain_words
    return counted(len(words) - len(set(words)), "exactly", 0, "repeated word(s)")


@checker("sentence:increment", Model.SENTENCES)
def sentences_grow(text: Text, small_n: Count) -> bool:
    lengths = (len(bare(sentence).split()) for sentence in text.sentences)
    return all(b - a == small_n for a, b in pairwise(lengths))


def _alliterating_words(sentence: str) -> int:
    words = (chunk.lstrip(PUNCTUATION) for chunk in sentence.lower().split())
    runs = (len(list(run)) for _, run in groupby(word[0] for word in words if word))
    return sum(run for run in runs if run > 1)


@checker("sentence:alliteration_increment", Model.SENTENCES)
def alliteration_grows(text: Text) -> bool:
    return all(a < b for a, b in pairwise(map(_alliterating_words, text.sentences)))


def _chained(first: str, second: str) -> bool:
    end = first.rstrip(TRIMMED).lower().split()[-1:]
    return bool(end) and end == second.lstrip(TRIMMED).lower().split()[:1]


@checker("words:last_first", Model.SENTENCES)
def sentences_chain(text: Text) -> bool:
    return all(_chained(first, second) for first, second in pairwise(text.sentences))


@checker("format:emoji", Model.SENTENCES)
def sentences_end_in_emoji(text: Text) -> bool:
    from emoji import is_emoji

    sentences = [bare(sentence).strip() for sentence in text.sentences]
    # An emoji after the full stop goes to the start of the next sentence.
    return all(
        sentence and any(map(is_emoji, sentence[-2:] + following[:1]))
        for sentence, following in pairwise([*sentences, ""])
    )
