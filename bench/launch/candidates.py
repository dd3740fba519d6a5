"""From what a user types to candidates: GGUF files, names on a server, and entries of a setups file."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.core.errors import InputError
from bench.launch.gguf_files import ModelFile, is_split, read_model_file
from bench.launch.setups import MOST_CANDIDATES, Setup, flags_of, read_setups

log = logging.getLogger("bench")


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate:
    """One model with one way to serve and ask it."""

    name: str
    model: str
    """The name in a request."""
    base_url: str | None = field(default=None, repr=False)
    """Set where a running server has the model. For all others, bench starts one."""
    file: ModelFile | None = None
    flags: Sequence[str] = ()
    command: Sequence[str] = ()
    """In place of llama-server. It may hold {port}, {context} and {file}."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    """Where its server runs, so that paths in a setups file start from that file."""
    context: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Request settings of its own, as `choose_settings` takes them."""

    @property
    def needs_llama_cpp(self) -> bool:
        return not (self.base_url or self.command)


def read_candidates(
    given: Sequence[str],
    *,
    base_url: str | None = None,
    setups: str | Path | None = None,
    flags: str | Sequence[str] | None = None,
    baseline: str | None = None,
) -> list[Candidate]:
    """The candidates in the order given, and then `baseline` if it is none of them. Nothing is started.

    All entries of `setups` take part, unless `given` names some. `flags` go to every llama-server.
    """
    try:
        common = flags_of(flags or [])
    except ValueError as error:
        raise InputError(f"--server-flags is wrong: {error}.", 'An example: "-ngl 99 -fa on".') from None
    path = Path(setups).expanduser() if setups else None
    entries = [_of_setup(each, path, base_url, common) for each in read_setups(path)] if path else []
    _require_own_names(entries)
    by_name = {entry.name: entry for entry in entries}

    def meant_by(typed: str) -> list[Candidate]:
        return [by_name[typed]] if typed in by_name else [*_of_argument(typed, base_url, common)]

    found: list[Candidate] = []
    for candidate in (each for typed in given for each in meant_by(typed)):
        # A shell's pattern gives every part of a split model.
        file = candidate.file
        if not (file and is_split(file.parts[0]) and any(_is_same(candidate, other) for other in found)):
            found.append(candidate)
    if by_name.keys().isdisjoint(given):
        found += entries
    if baseline is not None and not baseline_among(found, baseline):
        found += meant_by(baseline)
    _require_own_names(found)
    if len(found) > MOST_CANDIDATES:
        raise InputError(f"There are {len(found):,} candidates.", f"Name at most {MOST_CANDIDATES}.")
    if common and not any(candidate.needs_llama_cpp for candidate in found):
        raise InputError("--server-flags is for GGUF files, and no candidate is one.", "Leave it out.")
    return found


def baseline_among(candidates: Sequence[Candidate], typed: str) -> Candidate | None:
    """The candidate that `typed` means: by its name, its file, or the end of a file's name, such as Q8_0."""
    if named := [each for each in candidates if each.name == typed]:
        return named[0]
    path = os.path.realpath(Path(typed).expanduser())
    ending = re.compile(rf"(^|[-._]){re.escape(typed)}$", re.IGNORECASE)
    found = [each for each in candidates if each.file and path in map(os.path.realpath, each.file.parts)]
    found = found or [each for each in candidates if each.file and ending.search(each.name)]
    if len(found) > 1:
        raise InputError(f"{typed} can mean {found[0].name} or {found[1].name}.", "Give the whole name.")
    return found[0] if found else None


def _is_same(a: Candidate, b: Candidate) -> bool:
    return (a.name, a.file) == (b.name, b.file)


def _of_argument(typed: str, base_url: str | None, flags: Sequence[str]) -> Iterator[Candidate]:
    if not typed.strip():
        raise InputError("A candidate's name is empty.", "Give a GGUF file, or a model's name.")
    path = Path(os.path.expanduser(typed))  # noqa: PTH111 - pathlib raises for a user that is unknown.
    exists = os.path.lexists(path)
    if url := base_url or (not (exists or typed.lower().endswith(".gguf")) and _url_from_environment()):
        yield Candidate(name=typed, model=typed, base_url=url)
        return
    paths = [path]
    if exists and path.is_dir():
        paths = sorted(each for each in path.iterdir() if each.suffix.lower() == ".gguf")
        if not paths:
            raise InputError(f"The folder {path} holds no GGUF file.", "Name the files, or their folder.")
    elif not exists:  # No shell has expanded a pattern that comes from Python or in quotes.
        paths = sorted(map(Path, glob.glob(str(path)))) or paths  # noqa: PTH207
    for file in map(read_model_file, paths):
        if file.is_model:
            yield Candidate(name=_plain(file.stem), model=_plain(file.stem), file=file, flags=flags)
        else:
            log.info("%s is left out: it belongs to a model, but is none itself.", file.parts[0].name)


def _of_setup(setup: Setup, path: Path, base_url: str | None, flags: Sequence[str]) -> Candidate:
    folder, url = path.absolute().parent, None
    try:
        if not (
            setup.command or setup.file or (url := setup.base_url or base_url or _url_from_environment())
        ):
            raise InputError("It names a model, but no server.", "Add --base-url, or its key `base_url`.")
        file = read_model_file(folder / os.path.expanduser(setup.file)) if setup.file else None  # noqa: PTH111
        return Candidate(
            name=setup.name,
            model=setup.model or _plain(setup.name),
            base_url=url,
            file=file,
            flags=[*flags, *setup.flags] if file and not setup.command else (),
            command=setup.command,
            env=setup.env,
            folder=folder,
            context=setup.context,
            options=setup.options(folder),
        )
    except InputError as error:
        raise InputError(f"The setup {setup.name} in {path} is wrong. {error.cause}", error.remedy) from None


def _url_from_environment() -> str | None:
    return os.environ.get("BENCH_BASE_URL", "").strip() or None


def _plain(name: str) -> str:
    """llama-server reads a comma in an alias as the start of another, and a leading dash as a flag."""
    return re.sub(r"[^\w.+@-]+", "-", name).strip(".-") or "model"


def _require_own_names(candidates: Sequence[Candidate]) -> None:
    seen = set()
    for candidate in candidates:
        # Each gets a folder, and some file systems ignore the letter case.
        if (key := _plain(candidate.name).casefold()) in seen:
            raise InputError(
                f"Two candidates have the name {candidate.name}.",
                "Leave one out, rename its file, or give each a name of its own in a --setups file.",
            )
        seen.add(key)
