"""Colour histograms, moments and indexing, and MPEG-7's colour descriptors."""
