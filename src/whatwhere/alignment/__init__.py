"""Aligning and registering two pictures. ``docs/geometry/aligning.md`` is the guide."""
