"""Saying what kind of thing a picture shows."""
