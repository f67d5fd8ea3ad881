"""Plate solving: where on the sky a photo of stars points. ``docs/sky.md`` is the guide."""
