"""Benchmarks of finding, searching, tracking and catalogs."""
