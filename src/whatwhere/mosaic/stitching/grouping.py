"""Choosing the photos that make the panorama, and saying why each of the others does not."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from whatwhere.errors import ImageError
from whatwhere.image import name_of
from whatwhere.mosaic.stitching.links import Link
from whatwhere.mosaic.stitching.overlaps import GRID, Overlap, overlaps
from whatwhere.mosaic.stitching.pairing import Pairing, groups_of
from whatwhere.mosaic.stitching.photos import Photo
from whatwhere.mosaic.stitching.placing import Placement, place

_BARE = 30  # keypoints
_WORTH_COMPARING = 0.05 * GRID**2
_MOST_NAMED = 4


class Group(NamedTuple):
    """Placed photos, and the reason for each of the rest by its digest."""

    photos: list[Photo]
    placement: Placement
    overlaps: list[Overlap]
    reasons: dict[int, str]


def largest_group(photos: list[Photo], model: str) -> Group:
    """Place the most photos that hang together. They are distinct, and their order settles all ties."""
    pairing = Pairing(photos)
    groups = groups_of(len(photos), pairing.links)
    sizes = Counter(groups)
    strengths = Counter(groups[link.a] for link in pairing.links for _ in range(len(link.points)))
    chosen = max(sizes, key=lambda group: (sizes[group], strengths[group]))
    if sizes[chosen] == 1 < len(photos):
        raise ImageError(_no_overlap(photos))
    members = [number for number, group in enumerate(groups) if group == chosen]
    used, places = [photos[number] for number in members], {number: at for at, number in enumerate(members)}

    def placed() -> tuple[Placement, list[Overlap]]:
        links = [
            link._replace(a=places[link.a], b=places[link.b]) for link in pairing.links if link.a in places
        ]
        placement = place(used, links, model)
        return placement, overlaps(used, placement.cameras)

    placement, shared = placed()
    if pairing.compare((members[a], members[b]) for a, b in _unlinked(shared, placement.links, len(used))):
        placement, shared = placed()
    reasons = {
        photo.digest: _reason(photo, sizes[group])
        for photo, group in zip(photos, groups, strict=True)
        if group != chosen
    }
    return Group(used, placement, shared, reasons)


def _unlinked(shared: list[Overlap], links: list[Link], count: int) -> Iterator[tuple[int, int]]:
    """Photos that turn out to overlap, and have no neighbour in common: the ends of a loop, say."""
    neighbours = [{number} for number in range(count)]
    for link in links:
        neighbours[link.a].add(link.b)
        neighbours[link.b].add(link.a)
    for a, b, points, _ in shared:
        if len(points) >= _WORTH_COMPARING and neighbours[a].isdisjoint(neighbours[b]):
            yield a, b


def _reason(photo: Photo, group_size: int) -> str:
    if group_size > 1:
        return f"belongs to another set of {group_size} photos, which does not overlap this one"
    return "has too little detail to be placed" if len(photo.features) < _BARE else "overlaps no other photo"


def _no_overlap(photos: list[Photo]) -> str:
    names = sorted(name_of(photo.image) for photo in photos)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return (
        f"{', '.join(names[:_MOST_NAMED])}{more}: no two of these photos overlap, "
        "or what they share is too plain or too repetitive to place them by"
    )
