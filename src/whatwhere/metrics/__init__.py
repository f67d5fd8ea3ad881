"""Distances between vectors, the IoU of boxes, and precision and recall against the ground truth."""
