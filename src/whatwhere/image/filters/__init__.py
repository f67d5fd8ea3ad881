"""Blurs, gradients, edges and integral images."""
