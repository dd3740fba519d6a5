"""IFEval: prompts with instructions that a program can verify (Zhou et al. 2023, arXiv:2311.07911)."""

from bench.graders.instructions.language import detectors
from bench.tasks.kinds.instructions import InstructionTask


class IFEval(InstructionTask):
    data_file = "ifeval_input_data.jsonl"
    libraries = ("nltk", "regex", "langdetect")

    def open(self) -> None:
        super().open()
        detectors()


TASK = IFEval
