"""Weighted least-squares solvers, one a file. Matches that do not determine the model give NaN."""
