"""Measurements of the tool itself. Each module is one command that prints a Markdown table."""
