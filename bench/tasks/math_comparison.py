"""Whether two pieces of LaTeX mean the same."""

import logging

from bench.tasks.latex import bare


def same_math(gold: str, answer: str) -> bool:
    if bare(gold) == bare(answer):
        return True
    from math_verify import LatexExtractionConfig, parse, verify

    logging.getLogger("math_verify").setLevel(logging.ERROR)
    config = [LatexExtractionConfig(boxed_match_priority=0)]
    parsed = [parse(rf"\boxed{{{text}}}", config, parsing_timeout=None) for text in (gold, answer)]
    return bool(verify(*parsed, timeout_seconds=None))
