"""Generated texts whose values are to be written as JSON that fits a schema."""

from bench.tasks.json_schema.task import JsonSchema

TASK = JsonSchema
