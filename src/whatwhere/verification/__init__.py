"""Photometric verification: comparing a reference with a photo at a pose, and scoring that pose."""
