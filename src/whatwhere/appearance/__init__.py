"""Whole pictures and regions as vectors: colour, texture, edges and shape."""
