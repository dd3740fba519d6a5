"""IFBench: newer and harder verifiable instructions (Pyatkin et al. 2025, arXiv:2507.02833)."""

from bench.tasks.kinds.instructions import InstructionTask


class IFBench(InstructionTask):
    data_file = "data/IFBench_test.jsonl"
    libraries = ("nltk", "regex", "emoji", "syllapy")


TASK = IFBench
