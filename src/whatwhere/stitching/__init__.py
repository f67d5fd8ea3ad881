"""Panoramas and flat mosaics. `pipeline` runs the steps in order, and ``docs/stitching.md`` is the guide."""
