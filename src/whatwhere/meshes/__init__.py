"""3D models: their pose in a photo, and their fit to measured points. See ``docs/geometry/meshes.md``."""
