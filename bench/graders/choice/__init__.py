"""Reading which option a reply chooses."""
