"""Histograms of gradient and edge orientations."""
