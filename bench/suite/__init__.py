"""The suite file, the fixed sample and the fingerprint."""
