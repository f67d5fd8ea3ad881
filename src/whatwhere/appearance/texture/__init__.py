"""Texture: patterns, co-occurrence, roughness, filter banks and wavelets."""
