"""Tests of a proposed pose. Each is a `Verifier`, which a source of hypotheses names."""
