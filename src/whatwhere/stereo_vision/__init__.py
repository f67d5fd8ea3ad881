"""Stereo pairs: their epipolar geometry and rectification. ``docs/stereo.md`` is the guide."""
