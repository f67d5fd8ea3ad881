"""Fitting planar models to matches, by least squares and by LO-RANSAC with MSAC scoring."""
