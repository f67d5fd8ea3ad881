"""OpenCV's Haar and LBP cascade files: reading them, and detecting as OpenCV does."""

from whatwhere.detectors.opencv_cascades.detector import CascadeDetector, read_cascade

__all__ = ["CascadeDetector", "read_cascade"]
