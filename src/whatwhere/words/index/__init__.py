"""Retrieval by visual words: a vocabulary tree and an inverted file."""
