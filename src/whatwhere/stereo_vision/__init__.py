"""Stereo pairs: their epipolar geometry and rectification. ``docs/geometry/stereo.md`` is the guide."""
