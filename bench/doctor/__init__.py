"""Checks, in under a minute, of what would spoil a night's run."""
