"""Reading a reply and judging its answer. Nothing here knows a data set."""
