"""Transforms between pictures: least-squares and robust fits, and the poses of an object's instances.

``docs/geometry.md`` is the guide.
"""

from typing import TYPE_CHECKING

import lazy_loader

from whatwhere.geometry.hough import strongest_cluster, strongest_clusters
from whatwhere.geometry.least_squares import fit
from whatwhere.geometry.outlines import is_plausible, outline
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.poses import find_poses, refit
from whatwhere.geometry.results import Fit, Line
from whatwhere.geometry.robust import fit_line, fit_robustly

if TYPE_CHECKING:
    from whatwhere.geometry.hashing import PatternIndex, PatternMatch
    from whatwhere.geometry.rectification import Rectification, rectify
    from whatwhere.geometry.triangulation import triangulate
    from whatwhere.geometry.two_views import TwoViews, fit_two_views
else:  # Finding objects needs none of these.
    __getattr__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "hashing": ["PatternIndex", "PatternMatch"],
            "rectification": ["Rectification", "rectify"],
            "triangulation": ["triangulate"],
            "two_views": ["TwoViews", "fit_two_views"],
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
