"""Every feature under one name: ``ww.features.<name>(image)``."""

from whatwhere.keypoints.sift import sift

__all__ = ["sift"]
