"""Silhouettes: their outlines, measures and moments, and matching them."""
