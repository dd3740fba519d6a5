"""What the Makefile runs before anything is installed: standard library only, and Python 3.9 as on macOS."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

if sys.hexversion < 0x030900F0:
    sys.exit(f"Python {sys.version.split()[0]} is too old. Install 3.11 or newer, or name it: PYTHON=path")
