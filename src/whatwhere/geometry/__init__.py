"""Transforms between pictures: least squares, LO-RANSAC, pose clustering, geometric hashing, two views.

``docs/geometry/geometry.md`` is the guide.
"""

from typing import TYPE_CHECKING

import lazy_loader

from whatwhere.geometry.estimation.fit import fit, fit_line, fit_robustly
from whatwhere.geometry.hough.find_poses import find_poses, refit
from whatwhere.geometry.hough.voting import strongest_cluster, strongest_clusters
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.quadrilateral import is_plausible, outline
from whatwhere.geometry.results import Fit, Line

if TYPE_CHECKING:
    from whatwhere.geometry.hashing.index import PatternIndex, PatternMatch
    from whatwhere.geometry.multiview.rectification import Rectification, rectify
    from whatwhere.geometry.multiview.triangulation import triangulate
    from whatwhere.geometry.multiview.two_view import TwoViews, fit_two_views
else:  # Finding objects needs none of these.
    __getattr__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "hashing.index": ["PatternIndex", "PatternMatch"],
            "multiview.rectification": ["Rectification", "rectify"],
            "multiview.triangulation": ["triangulate"],
            "multiview.two_view": ["TwoViews", "fit_two_views"],
        },
    )[0]

__all__ = [
    "Fit",
    "Line",
    "PatternIndex",
    "PatternMatch",
    "Rectification",
    "TwoViews",
    "find_poses",
    "fit",
    "fit_line",
    "fit_robustly",
    "fit_two_views",
    "is_plausible",
    "outline",
    "rectify",
    "refit",
    "strongest_cluster",
    "strongest_clusters",
    "transform_points",
    "triangulate",
]
