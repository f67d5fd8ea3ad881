"""Geometric hashing of point patterns."""
