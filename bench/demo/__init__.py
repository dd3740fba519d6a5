"""The demo's model: a small real one, for a machine that has none."""
