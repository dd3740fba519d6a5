"""From verdicts to scores, comparisons, ranks and tables."""
