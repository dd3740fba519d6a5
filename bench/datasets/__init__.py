"""Pinned downloads, the cache, the mirror, and users' own files of items."""
