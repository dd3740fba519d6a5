"""Checkers for the verifiable instructions of IFEval and IFBench, a module for each family.

They decide as the official checkers do, quirks included, so that scores stay comparable:
IFEval as of June 2024, IFBench at commit 1c40f0c. Each takes about linear time on any text.
"""

# Importing a family registers its checkers.
from bench.graders.instructions import counts, keywords, language, layout, markup, puzzles, sentences, words

__all__ = ["counts", "keywords", "language", "layout", "markup", "puzzles", "sentences", "words"]
