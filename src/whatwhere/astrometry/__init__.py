"""Plate solving: where on the sky a photo of stars points. ``docs/geometry/sky.md`` is the guide."""
