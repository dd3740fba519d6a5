"""Scheduling, the stored run, resuming and comparing."""
