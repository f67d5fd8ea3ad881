"""Panoramas and flat mosaics. `pipeline` runs the steps in order. See ``docs/geometry/stitching.md``."""
