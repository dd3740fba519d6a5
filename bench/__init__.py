"""Local LLM Benchmarks: how good and how fast is a language model on your own hardware?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.tasks.base import Item, Task, Verdict

__all__ = ["Item", "Task", "Verdict"]
__version__ = "0.1.0"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import what a user's task needs only when it is used, so that `bench --help` stays instant."""
        if name in __all__:
            return getattr(import_module("bench.tasks.base"), name)
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
