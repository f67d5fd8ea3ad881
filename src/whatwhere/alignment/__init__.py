"""Aligning and registering two pictures. ``docs/aligning.md`` is the guide."""
