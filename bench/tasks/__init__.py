"""A module for each task: load, prompt, grade."""
