"""Write the manual's command reference from `--help`: `python -m scripts.command_reference`."""

from pathlib import Path
from typing import Any

from typer.main import get_command

from bench.cli import app

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"

_WIDTH = 100
_OPENING = """\
<!-- Written by `python -m scripts.command_reference`. To change it, change the command's help. -->

# Commands

This is what `bench COMMAND --help` prints. With Make, any command runs as `make bench ARGS='COMMAND …'`.

The exit status is 0 for done, 1 for incomplete or a failed check, 2 for bad usage or input, and 130 for
interrupted. With `--json`, standard output holds [one object](formats.md). Progress and notices go to
standard error, as plain lines where that is no terminal. `NO_COLOR` is honoured, and
`bench --install-completion` sets up your shell.
"""


def page() -> str:
    root: Any = get_command(app)
    parent = root.context_class(root, info_name="bench", terminal_width=_WIDTH, help_option_names=[])
    sections = [_OPENING]
    for name, command in root.commands.items():
        text = command.get_help(command.context_class(command, info_name=name, parent=parent))
        sections.append(f"## bench {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
