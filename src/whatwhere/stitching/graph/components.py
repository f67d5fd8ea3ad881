"""Choosing the photos that make the panorama, and saying why each of the others does not."""

from collections import Counter, defaultdict
from typing import NamedTuple

from whatwhere.errors import ImageError
from whatwhere.image import name_of
from whatwhere.stitching.cameras.initialisation import Placement, place
from whatwhere.stitching.compositing.exposure import GRID, Overlap, overlaps
from whatwhere.stitching.graph.pair_selection import Pair, Pairing
from whatwhere.stitching.graph.pair_verification import Link
from whatwhere.stitching.graph.spanning_tree import groups_of
from whatwhere.stitching.inputs import InputImage

_BARE = 30  # keypoints
_WORTH_COMPARING = 0.05 * GRID**2
_MOST_NAMED = 4


class Group(NamedTuple):
    """Placed photos, and the reason for each of the rest by its digest."""

    photos: list[InputImage]
    placement: Placement
    overlaps: list[Overlap]
    reasons: dict[int, str]


def largest_group(photos: list[InputImage], model: str) -> Group:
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
    known = len(pairing.links)
    pairing.compare(_unlinked(shared, members, pairing.links, 2))
    pairing.compare_closely(_unlinked(shared, members, pairing.links, 3))
    if len(pairing.links) > known:
        placement, shared = placed()
    reasons = {
        photo.digest: _reason(photo, sizes[group])
        for photo, group in zip(photos, groups, strict=True)
        if group != chosen
    }
    return Group(used, placement, shared, reasons)


def _unlinked(shared: list[Overlap], members: list[int], links: list[Link], hops: int) -> list[Pair]:
    """Photos that turn out to overlap though more than `hops` links part them: the ends of a loop, say."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for link in links:
        neighbours[link.a].add(link.b)
        neighbours[link.b].add(link.a)
    partners: dict[int, int] = {}
    for each in shared:  # A photo's largest comes first.
        a, b = members[each.a], members[each.b]
        if a not in partners and len(each.in_a) >= _WORTH_COMPARING:
            near = {a}
            for _ in range(hops):
                near = near.union(*(neighbours[number] for number in near))
            if b not in near:
                partners[a] = b
    return list(partners.items())


def _reason(photo: InputImage, group_size: int) -> str:
    if group_size > 1:
        return f"belongs to another set of {group_size} photos, which does not overlap this one"
    return "has too little detail to be placed" if len(photo.features) < _BARE else "overlaps no other photo"


def _no_overlap(photos: list[InputImage]) -> str:
    names = sorted(name_of(photo.image) for photo in photos)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return (
        f"{', '.join(names[:_MOST_NAMED])}{more}: no two of these photos overlap, "
        "or what they share is too plain or too repetitive to place them by"
    )
