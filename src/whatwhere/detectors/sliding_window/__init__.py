"""Linear classifiers that slide over a feature pyramid."""
