"""Defaults that the command line shows in its help, and so needs without any heavy import."""

DEFAULT_SUITE = "v2b"
DEFAULT_SILENCE_S = 300.0
DEFAULT_PATIENCE_S = 120.0
DEFAULT_MARGIN = 3.0
DEFAULT_SPEED_MARGIN = 10.0
DEFAULT_PICK_DRIFT_PROMPTS = 10
