"""3D models: their pose in a photo, and their fit to measured points. ``docs/geometry/meshes.md`` is the guide."""
