"""Scores, errors and comparisons: pure functions on arrays. Everything here is a fraction, not points."""
