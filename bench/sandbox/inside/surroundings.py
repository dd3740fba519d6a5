"""What a solution can import and call, as in the official evaluator's process."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

_TAKEN_AWAY = {
    "builtins": "quit help",
    "os": "kill killpg system fork forkpty putenv setuid getcwd chdir fchdir chroot remove removedirs rmdir "
    "unlink rename renames replace truncate chmod fchmod lchmod chown fchown lchown lchflags",
    "shutil": "rmtree move chown",
    "subprocess": "Popen",
}
_NOT_IMPORTABLE = ("ipdb", "joblib", "psutil", "resource", "tkinter")
# The official process has these loaded before it takes away functions that their import needs.
_LOADED_EARLY = ("numpy", "multiprocessing", "concurrent.futures.process")

_originals: list[tuple[dict[str, Any], dict[str, Any]]] = []


class _NumpyFinder:
    def __init__(self) -> None:
        self._spec = importlib.util.find_spec("numpy")

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return self._spec if name == "numpy" else None


def hide_packages() -> None:
    """Leave the standard library and numpy: a verdict must not depend on what else an image holds."""
    numpy = _NumpyFinder()
    library = str(Path(os.__file__).parent)
    sys.path[:] = [path for path in sys.path if path == library or path.endswith("lib-dynload")]
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder.__module__.startswith("_frozen")]
    sys.meta_path.append(numpy)


def take_functions_away() -> None:
    """Not a defence, but solutions that call these fail officially."""
    for module, names in _TAKEN_AWAY.items():
        place = vars(importlib.import_module(module))
        _originals.append((place, {name: place.get(name) for name in names.split()}))
        place.update(dict.fromkeys(names.split()))


def give_functions_back() -> None:
    while _originals:
        place, originals = _originals.pop()
        place.update(originals)


def arrange_modules(code: str) -> None:
    """In the solution's process. With numpy loaded beforehand, every fork would take a millisecond longer."""
    if named := [name for name in _LOADED_EARLY if name.partition(".")[0] in code]:
        give_functions_back()
        for name in named:
            importlib.import_module(name)
        take_functions_away()
    sys.modules.update(dict.fromkeys(_NOT_IMPORTABLE))  # type: ignore[arg-type]
