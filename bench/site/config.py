"""`mkdocs.yml`: finding the user's, making one where there is none, and building with it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from bench.core.errors import BenchError, InputError
from bench.core.files import write_atomically

THEME = ".theme"
"""The folder in the docs with the templates for link previews and the 404 page."""
_NAMES = ("mkdocs.yml", "mkdocs.yaml")


@dataclass(frozen=True)
class Config:
    path: Path
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Config":
        try:
            # This loader keeps every value as text, and passes over MkDocs' own tags such as !ENV.
            values = yaml.load(path.read_bytes(), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{path} is not valid YAML: {error}", "Correct it, or delete it.") from None
        if not isinstance(values, dict):
            raise InputError(f"{path} holds no settings.", "Correct it, or delete it.")
        return cls(path, values)

    def folder(self, key: str, default: str) -> Path:
        return self.path.parent / str(self.values.get(key, default))

    def holds(self, docs: Path) -> bool:
        return docs.resolve().is_relative_to(self.folder("docs_dir", "docs").resolve())

    @property
    def theme(self) -> dict[str, Any]:
        theme = self.values.get("theme")
        return theme if isinstance(theme, dict) else {"name": theme}

    def supplies_assets(self, docs: Path) -> bool:
        """Whether its theme is the source of our style and scripts, as in this project's own repository."""
        source = self.path.parent / str(self.theme.get("custom_dir", THEME)) / "assets"
        at_top = docs.resolve() == self.folder("docs_dir", "docs").resolve()
        return at_top and (source / "bench.js").is_file() and source.resolve() != (docs / "assets").resolve()

    def advice(self, docs: Path) -> list[str]:
        """What a user's own file lacks for the pages in `docs`."""
        if not self.holds(docs):
            return [f"{self.path} was left as it is, and does not build {docs}: see its `docs_dir`."]
        if "INHERIT" in self.values:
            return []
        theme, pages = self.theme, os.path.relpath(docs, self.path.parent)
        needs = {
            "`use_directory_urls: false`, or the pages' links break": _off(
                self.values.get("use_directory_urls")
            ),
            "`name: material` under `theme`": theme.get("name") == "material",
            "`font: false` under `theme`, or visitors load fonts from Google": _off(theme.get("font")),
            f"`custom_dir: {pages}/{THEME}` under `theme`, for link previews": "custom_dir" in theme
            or "site_url" not in self.values,
        }
        return [f"{self.path} was left as it is. It needs {need}." for need, met in needs.items() if not met]


def _off(value: object) -> bool:
    return str(value).lower() in ("false", "no", "off")


def find_config(docs: Path) -> Config | None:
    """The configuration beside `docs`, or else one further up whose site holds `docs`."""
    beside, *above = [docs.parent, *docs.resolve().parent.parents]
    for name in _NAMES:
        if (beside / name).exists():
            return Config.read(beside / name)
    for path in (folder / name for folder in above for name in _NAMES):
        try:
            if path.is_file() and (config := Config.read(path)).holds(docs):
                return config
        except (InputError, OSError):
            continue  # Some other project's fault.
    return None


def write_config(docs: Path) -> Path:
    """Write a configuration beside `docs`. From then on it is the user's."""
    text = (files("bench.site") / "templates" / "mkdocs.yml").read_text("utf-8")
    if docs.name != "docs":
        text = text.replace(f"docs/{THEME}", json.dumps(f"{docs.name}/{THEME}", ensure_ascii=False))
        text += f"docs_dir: {json.dumps(docs.name, ensure_ascii=False)}\n"
    # A build empties its folder, so that must be none that holds anything.
    site = "site"
    while site == docs.name.casefold() or (docs.parent / site).exists():
        site = f"bench-{site}"
    if site != "site":
        text += f"site_dir: {site}\n"
    path = docs.parent / _NAMES[0]
    write_atomically(path, text)
    return path


def build_html(config: Path, docs: Path | None = None) -> Path:
    """Run `mkdocs build --strict`. Returns the first page of `docs`, by default that of the whole site."""
    settings = Config.read(config)
    root = settings.folder("docs_dir", "docs")
    if docs and not settings.holds(docs):
        raise InputError(
            f"The pages are written, but {config} builds {root}, not {docs}.",
            "Change its `docs_dir`, or publish into a new place such as --docs board/docs.",
        )
    done = subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "--config-file", str(config)],
        env=os.environ | {"NO_MKDOCS_2_WARNING": "1"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        lines = [
            line for line in (done.stderr + done.stdout).splitlines() if line and not line.startswith("INFO")
        ]
        raise BenchError(
            f"The pages are written, but MkDocs could not build {config}.", "\n".join(lines[-10:])
        )
    return (
        settings.folder("site_dir", "site")
        / (docs or root).resolve().relative_to(root.resolve())
        / "index.html"
    )
