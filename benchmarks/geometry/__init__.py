"""Benchmarks of alignment, stitching, stereo, star fields and meshes."""
