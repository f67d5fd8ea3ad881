"""Benchmarks of whole jobs through Python, the command and the service."""
