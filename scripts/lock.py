"""Renew requirements/*.txt from pyproject.toml. Arguments, such as --upgrade, go to `uv pip compile`."""

import subprocess
import sys

from scripts import ROOT

_SAME_AS_DEV = ("--constraints=requirements/dev.txt",)
_SOURCES = {
    "dev": ("pyproject.toml", "requirements/build.in", "--extra=demo", "--extra=dev"),
    "demo": ("pyproject.toml", "--extra=demo", *_SAME_AS_DEV),
    "runtime": ("pyproject.toml", *_SAME_AS_DEV),
    "build": ("requirements/build.in", *_SAME_AS_DEV),
}
# Without a header or annotations, a lock names no index and no path.
_FORM = ("--universal", "--python-version=3.11", "--generate-hashes", "--no-header", "--no-annotate")


def main(*options: str) -> int:
    for name, sources in _SOURCES.items():
        compile_ = (sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--system-certs", *_FORM)
        command = (*compile_, *sources, f"--output-file=requirements/{name}.txt", *options)
        if status := subprocess.run(command, cwd=ROOT).returncode:
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
