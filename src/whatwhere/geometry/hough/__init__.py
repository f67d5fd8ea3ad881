"""Pose clustering: matches vote for poses, and each peak is optimised locally."""
