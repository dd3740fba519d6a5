"""The language of the answer, and its letter case."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from bench.graders.instructions.checker import Count, Position, Relation, checker
from bench.graders.instructions.english import Model
from bench.graders.instructions.tally import Tally, counted
from bench.graders.instructions.text import Text, trim

_JAPANESE = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")


def _profiles() -> dict[str, Path]:
    from langdetect.detector_factory import PROFILES_DIRECTORY

    return {path.name: path for path in sorted(Path(PROFILES_DIRECTORY).glob("[a-z]*"))}


def _detectable(code: str) -> str:
    if code.lower() not in _profiles():
        raise ValueError(f"must be one of {', '.join(_profiles())}")
    return code.lower()


@cache
def detectors() -> Any:
    """langdetect's factory, made deterministic: it samples at random, and loads in the folder's order."""
    from langdetect import DetectorFactory

    factory = DetectorFactory()
    factory.load_json_profile([profile.read_text(encoding="utf-8") for profile in _profiles().values()])
    factory.set_seed(0)
    return factory


@checker("language:response_language")
def is_in_language(text: Text, language: Annotated[str, AfterValidator(_detectable)]) -> bool | Tally:
    from langdetect import LangDetectException

    detector = detectors().create()
    detector.append(text.raw)
    try:
        detected = str(detector.detect())
    except LangDetectException:
        # A text without letters passes, as it does officially.
        return True
    return Tally(detected == language, f"the language {language}", detected)


@checker("change_case:english_capital")
def is_english_in_capitals(text: Text) -> bool | Tally:
    return text.raw.isupper() and is_in_language(text, "en")


@checker("change_case:english_lowercase")
def is_english_in_lower_case(text: Text) -> bool | Tally:
    return text.raw.islower() and is_in_language(text, "en")


@checker("change_case:capital_word_frequency", Model.SENTENCES)
def words_in_capitals(text: Text, capital_relation: Relation, capital_frequency: Count) -> Tally:
    count = sum(map(str.isupper, text.tokens))
    return counted(count, capital_relation, capital_frequency, "word(s) in capitals")


@checker("format:title_case", Model.SENTENCES)
def is_title_case(text: Text) -> bool:
    # A word of mixed case, such as "iPhone", passes.
    rests = (token[1:] for token in text.tokens if token[0].islower())
    return not any(not rest or rest.islower() or rest.isupper() for rest in rests)


@checker("count:words_japanese")
def every_nth_word_is_japanese(text: Text, n: Position) -> bool:
    words = map(trim, text.chunks[n - 1 :: n])
    return all(not word or word.isdigit() or _JAPANESE.search(word) for word in words)
