"""Benchmarks of keypoints, descriptors and appearance features."""
