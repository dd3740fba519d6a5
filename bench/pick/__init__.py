"""Choosing the first candidate, in the order of preference, that is within a margin of the baseline."""
