"""Local features: detecting, describing and matching keypoints."""
