"""Choosing the photos that make the panorama, and saying why each of the others does not."""

from collections import Counter, defaultdict
from typing import NamedTuple

from whatwhere.stitching.cameras.initialisation import CameraEstimate, estimate_cameras
from whatwhere.stitching.cameras.shared_points import GRID, SharedPoints, shared_points
from whatwhere.stitching.graph.pair_selection import IndexPair, MatchGraph
from whatwhere.stitching.graph.pair_verification import ImagePair
from whatwhere.stitching.graph.spanning_tree import connected_components
from whatwhere.stitching.inputs import InputImage

_MIN_KEYPOINTS = 30  # A photo with fewer is reported as too plain.
_MIN_SHARED_POINTS = 0.05 * GRID**2  # for two placed photos to be compared


class PlacedPhotos(NamedTuple):
    """Placed photos, and the reason that each would be left out for, by its digest."""

    photos: list[InputImage]
    estimate: CameraEstimate
    shared_points: list[SharedPoints]
    reasons: dict[int, str]


def largest_component(graph: MatchGraph, model: str) -> PlacedPhotos:
    """Estimate the cameras of the largest connected set. The photos' order breaks ties."""
    photos = graph.photos
    components = connected_components(len(photos), graph.pairs)
    sizes = Counter(components)
    strengths = Counter(components[pair.a] for pair in graph.pairs for _ in range(len(pair.points)))
    chosen = max(sizes, key=lambda component: (sizes[component], strengths[component]))
    members = [number for number, component in enumerate(components) if component == chosen]
    used, places = [photos[number] for number in members], {number: at for at, number in enumerate(members)}

    def placed() -> tuple[CameraEstimate, list[SharedPoints]]:
        pairs = [
            pair._replace(a=places[pair.a], b=places[pair.b]) for pair in graph.pairs if pair.a in places
        ]
        estimate = estimate_cameras(used, pairs, model)
        return estimate, shared_points(used, estimate.cameras)

    estimate, shared = placed()
    known = len(graph.pairs)
    graph.compare(_loop_candidates(shared, members, graph.pairs, 2))
    graph.compare_in_detail(_loop_candidates(shared, members, graph.pairs, 3))
    if len(graph.pairs) > known:
        estimate, shared = placed()
    return PlacedPhotos(used, estimate, shared, reasons_for(photos, [sizes[each] for each in components]))


def reasons_for(photos: list[InputImage], set_sizes: list[int]) -> dict[int, str]:
    """Why each photo is left out if it is, given the size of the connected set that it belongs to."""
    return {photo.digest: _reason(photo, size) for photo, size in zip(photos, set_sizes, strict=True)}


def _loop_candidates(
    shared: list[SharedPoints], members: list[int], pairs: list[ImagePair], hops: int
) -> list[IndexPair]:
    """Photos that overlap though they are over `hops` pairs apart in the graph, as the ends of a loop."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for pair in pairs:
        neighbours[pair.a].add(pair.b)
        neighbours[pair.b].add(pair.a)
    partners: dict[int, int] = {}
    for each in shared:  # A photo's largest overlap comes first.
        a, b = members[each.a], members[each.b]
        if a not in partners and len(each.in_a) >= _MIN_SHARED_POINTS:
            near = {a}
            for _ in range(hops):
                near = near.union(*(neighbours[number] for number in near))
            if b not in near:
                partners[a] = b
    return list(partners.items())


def _reason(photo: InputImage, component_size: int) -> str:
    if component_size > 1:
        return f"belongs to another set of {component_size} photos, which does not overlap this one"
    return (
        "has too little detail to be placed"
        if len(photo.features) < _MIN_KEYPOINTS
        else "overlaps no other photo"
    )
