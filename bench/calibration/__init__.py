"""Our verdicts beside the official evaluators', with a cause for each difference."""
