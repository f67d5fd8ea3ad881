"""Benchmarks of classifiers, detectors and their scoring."""
