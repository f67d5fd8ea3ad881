"""Transforms between pictures: least-squares and robust fits, and the poses of an object's instances.

``docs/geometry.md`` is the guide.
"""

from whatwhere.geometry.hough import strongest_cluster, strongest_clusters
from whatwhere.geometry.least_squares import fit
from whatwhere.geometry.outlines import is_plausible, outline
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.poses import find_poses, refit
from whatwhere.geometry.results import Fit, Line
from whatwhere.geometry.robust import fit_line, fit_robustly

__all__ = [
    "Fit",
    "Line",
    "find_poses",
    "fit",
    "fit_line",
    "fit_robustly",
    "is_plausible",
    "outline",
    "refit",
    "strongest_cluster",
    "strongest_clusters",
    "transform_points",
]
