"""LiveCodeBench: the task, and the reader of its very large rows."""

from bench.tasks.livecodebench_gen.task import LiveCodeBench

TASK = LiveCodeBench
