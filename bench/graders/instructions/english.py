"""NLTK's English models, read from the task's pinned files."""

from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.core.errors import BenchError

_REMEDY = "Run `bench fetch`, then the same command again."


class Model(Enum):
    """The zip file that the suite names, and a file that it unpacks to."""

    SENTENCES = ("packages/tokenizers/punkt_tab.zip", "punkt_tab/english/ortho_context.tab")
    STOP_WORDS = ("packages/corpora/stopwords.zip", "stopwords/english")
    TAGGER = (
        "packages/taggers/averaged_perceptron_tagger_eng.zip",
        "averaged_perceptron_tagger_eng/averaged_perceptron_tagger_eng.weights.json",
    )

    def __init__(self, archive: str, member: str) -> None:
        self.archive = archive
        self.member = member


class English:
    """Each model loads on first use. One that is missing or damaged is a `BenchError`, never a verdict."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._folders = {model: files[model.archive] for model in Model if model.archive in files}
        self.models = frozenset(self._folders)

    def require(self, models: Iterable[Model]) -> None:
        for model in models:
            if model not in self._folders or not (self._folders[model] / model.member).is_file():
                raise BenchError(f"NLTK's {model.member} is missing.", _REMEDY)

    def preload(self) -> None:
        if Model.SENTENCES in self.models:
            self.sentences("")
        if Model.TAGGER in self.models:
            self.tags([])

    def sentences(self, text: str) -> list[str]:
        return list(self._splitter.tokenize(text))

    def tokens(self, sentence: str) -> list[str]:
        return list(self._tokenizer.tokenize(sentence))

    def tags(self, tokens: list[str]) -> list[str]:
        return [tag for _, tag in self._tagger.tag(tokens)]

    @cached_property
    def stop_words(self) -> frozenset[str]:
        model = Model.STOP_WORDS
        self.require([model])
        return frozenset((self._folders[model] / model.member).read_text(encoding="utf-8").split())

    @cached_property
    def _splitter(self) -> Any:
        from nltk.tokenize.punkt import PunktTokenizer

        return self._load(Model.SENTENCES, PunktTokenizer)

    @cached_property
    def _tokenizer(self) -> Any:
        from nltk.tokenize import NLTKWordTokenizer

        return NLTKWordTokenizer()

    @cached_property
    def _tagger(self) -> Any:
        from nltk.tag import PerceptronTagger

        return self._load(Model.TAGGER, PerceptronTagger)

    def _load(self, model: Model, kind: type) -> Any:
        import nltk

        self.require([model])
        # Newer releases give each regular expression 5 s of wall time, which would tie verdicts to load.
        if hasattr(nltk, "redos"):
            nltk.redos.DEFAULT_TIMEOUT = None
        # First in the path, so that NLTK data elsewhere on the machine cannot replace the pinned files.
        root = str(self._folders[model].parent)
        nltk.data.path[:] = [root, *(other for other in nltk.data.path if other != root)]
        try:
            return kind()
        except (LookupError, OSError, ValueError) as error:
            raise BenchError(f"NLTK cannot read its data in {self._folders[model]}.", _REMEDY) from error
