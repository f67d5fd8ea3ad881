"""Minimal and weighted least-squares solvers. Matches that do not determine the model give NaN."""
