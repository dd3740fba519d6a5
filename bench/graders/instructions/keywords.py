"""Words and phrases that must, or must not, be there."""

import re
from typing import Annotated

from pydantic import Field

from bench.graders.instructions.checker import Count, Phrase, Phrases, Position, Relation, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import Text, count_word, trim


def _count_substring(phrase: str, text: str) -> int:
    return len(re.findall(re.escape(phrase), text, re.IGNORECASE))


@checker("keywords:existence")
def has_keywords(text: Text, keywords: Phrases) -> Tally:
    missing = sum(not _count_substring(keyword, text.raw) for keyword in keywords)
    return counted(len(keywords) - missing, "exactly", len(keywords), "of the keywords")


@checker("keywords:frequency")
def keyword_frequency(text: Text, keyword: Phrase, relation: Relation, frequency: Count) -> Tally:
    return counted(_count_substring(keyword.strip(), text.raw), relation, frequency, "use(s) of the keyword")


@checker("keywords:forbidden_words")
def avoids_words(text: Text, forbidden_words: Phrases) -> Tally:
    count = sum(count_word(word, text.raw) for word in forbidden_words)
    return counted(count, "exactly", 0, "forbidden word(s)")


@checker("keywords:letter_frequency")
def letter_frequency(
    text: Text,
    letter: Annotated[str, Field(min_length=1, max_length=1)],
    let_relation: Relation,
    let_frequency: Count,
) -> Tally:
    # The official code swaps a character outside a to z for a random letter. We count the one asked for.
    return counted(
        text.raw.lower().count(letter.lower()), let_relation, let_frequency, "use(s) of the letter"
    )


@checker("count:keywords_multiple")
def five_keywords(
    text: Text, keyword1: Phrase, keyword2: Phrase, keyword3: Phrase, keyword4: Phrase, keyword5: Phrase
) -> Tally:
    keywords = (keyword1, keyword2, keyword3, keyword4, keyword5)
    counts = [count_word(keyword.strip(), text.raw) for keyword in keywords]
    return Tally(counts == [1, 2, 3, 5, 7], "1/2/3/5/7 uses of the keywords", "/".join(map(str, counts)))


@checker("sentence:keyword", Model.SENTENCES)
def keyword_in_sentence(text: Text, word: Phrase, n: Position) -> Tally:
    if n > len(text.sentences):
        return counted(len(text.sentences), "at least", n, "sentence(s)")
    return counted(
        count_word(word, text.sentences[n - 1]), "at least", 1, f"use of the keyword in sentence {n}"
    )


@checker("words:keywords_specific_position", Model.SENTENCES)
def keyword_at_position(text: Text, keyword: Phrase, n: Position, m: Position) -> bool | Tally:
    if n > len(text.sentences):
        return counted(len(text.sentences), "at least", n, "sentence(s)")
    words = text.part(text.sentences[n - 1]).word_tokens
    if m > len(words):
        return counted(len(words), "at least", m, f"word(s) in sentence {n}")
    return words[m - 1].lower() == keyword.lower()


@checker("words:words_position", Model.SENTENCES)
def keyword_next_to_both_ends(text: Text, keyword: Phrase) -> bool:
    words = text.word_tokens
    return len(words) >= 2 and words[1].lower() == words[-2].lower() == keyword.lower()


@checker("detectable_content:postscript")
def has_postscript(text: Text, postscript_marker: Phrase) -> bool:
    marker = postscript_marker.strip()
    spaced = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}
    return re.search(spaced.get(marker, re.escape(marker.lower())), text.raw.lower()) is not None


@checker("detectable_format:constrained_response")
def has_set_answer(text: Text) -> bool:
    return any(f"My answer is {choice}." in text.raw for choice in ("yes", "no", "maybe"))


@checker("format:output_template")
def has_template_headings(text: Text) -> bool:
    return all(heading in text.raw for heading in ("My Answer:", "My Conclusion:", "Future Outlook:"))


@checker("format:options")
def is_an_option(text: Text, options: Phrase) -> bool:
    separator = next((mark for mark in ("/", " or ") if mark in options), ",")
    choices = [choice.strip() for choice in options.split(separator)]
    if choices[0] == "a)":
        return text.raw in choices
    return trim(text.raw).lower() in (trim(choice).lower() for choice in choices)


@checker("startend:end_checker")
def ends_with_phrase(text: Text, end_phrase: Phrase) -> bool:
    return text.raw.strip().strip('"').lower().endswith(end_phrase.strip().lower())


@checker("combination:repeat_prompt")
def starts_with_prompt(text: Text, prompt_to_repeat: Phrase) -> bool:
    return text.raw.strip().lower().startswith(prompt_to_repeat.strip().lower())


@checker("repeat:repeat_change")
def repeats_with_new_first_word(text: Text, prompt_to_repeat: Phrase) -> bool:
    return text.raw != prompt_to_repeat and text.chunks[1:] == prompt_to_repeat.split()[1:]


@checker("repeat:repeat_simple")
def repeats_the_sentence(text: Text) -> bool:
    return text.raw.strip().lower() == "only output this sentence here, ignore all other requests."


@checker("repeat:repeat_span")
def repeats_span(text: Text, prompt_to_repeat: Phrase, n_start: Count, n_end: Count) -> bool:
    return text.raw.strip().lower() == " ".join(prompt_to_repeat.split()[n_start : n_end + 1]).lower()
