"""Generated episodes with simulated tools, in which a later call needs an earlier result."""

from bench.tasks.tool_chains.task import ToolChains

TASK = ToolChains
