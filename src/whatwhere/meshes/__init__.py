"""3D models: their pose in a photo, and their fit to measured points. ``docs/meshes.md`` is the guide."""
