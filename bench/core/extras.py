"""Libraries that only some commands need."""

from importlib.util import find_spec

from bench.core.errors import InputError


def require_extra(module: str) -> None:
    if not find_spec(module):
        raise InputError(
            f"The demo needs the module {module}, which is not installed.",
            "Run `make demo`, or: pip install gguf py-rattler",
        )
