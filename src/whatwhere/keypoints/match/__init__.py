"""Nearest-neighbour matching of descriptors."""
