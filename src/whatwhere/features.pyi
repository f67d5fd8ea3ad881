from .keypoints.sift import sift as sift
