"""Classifiers that label each pixel or block of a picture."""
