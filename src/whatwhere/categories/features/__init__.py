"""The feature extractors that a classifier chooses among."""
