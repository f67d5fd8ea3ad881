"""Scores: turning margins into probabilities, and judging answers against the truth."""
