"""How far a candidate's token probabilities are from the baseline's, measured through a server's API."""
