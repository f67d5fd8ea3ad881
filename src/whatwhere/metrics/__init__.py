"""Distances between vectors, the IoU of boxes, and precision and recall against the ground truth."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["detection", "distances"])
