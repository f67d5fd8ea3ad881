"""Pose clustering by the generalised Hough transform, with local optimisation of each peak."""
