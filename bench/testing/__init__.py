"""A scriptable model server, for the project's tests and for trying a task without a model."""
