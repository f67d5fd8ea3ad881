"""Panoramas and flat mosaics. `pipeline` runs the steps in order, and ``docs/geometry/stitching.md`` is the guide."""
