"""Resizing and warping."""
