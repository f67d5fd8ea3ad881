"""Estimating each picture's camera, by bundle adjustment."""
