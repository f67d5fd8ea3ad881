"""Encodings of a picture's local descriptors as one vector."""
