"""How well a plain picture will serve as a reference."""

from collections.abc import Iterator

from whatwhere.image import load
from whatwhere.outlines.search import place_shapes
from whatwhere.recognition.grade import Fault
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.store import ReferenceStore

# Where a picture becomes fair, and where poor.
_EXTENTS = 80, 40  # the object's longer side
_SHARPNESSES = 0.2, 0.14
_TURNINGS = 1.0, 0.45

_TWIN_AGREEMENT, _TWIN_SIDE, _MARGIN = 0.85, 200, 24


def shape_faults(store: ReferenceStore, view: int, reference: Reference) -> Iterator[Fault]:
    shape = reference.shape
    extent = round(2 * shape.to_reference[0, 0])
    if extent < _EXTENTS[0]:
        reason = f"Its shape is small ({extent} pixels long): use a larger picture, or crop it to the shape."
        yield "poor" if extent < _EXTENTS[1] else "fair", reason
    elif shape.sharpness < _SHARPNESSES[0]:
        yield "poor" if shape.sharpness < _SHARPNESSES[1] else "fair", "It is blurred: use a sharper picture."
    if shape.turning < _TURNINGS[0]:
        reason = "Its outline is simple, so it must show clearly, and anything of that shape may pass for it."
        yield "poor" if shape.turning < _TURNINGS[1] else "fair", reason
    if twin := _twin(store, view, reference):
        yield "fair", f"Its outline is nearly that of {twin!r}: merge the two, or show where they differ."


def _twin(store: ReferenceStore, view: int, reference: Reference) -> str | None:
    """Another object whose outline lies on this one's, and explains as much of it."""
    figure, ids = reference.figure, list(store.textureless_views)
    picture = figure.drawn(_TWIN_SIDE / figure.extent, _MARGIN)
    placements = place_shapes(store.shape_index, load(picture, colour=True))
    whole = reference.shape.templates[-1].length * _TWIN_SIDE / 2
    for each in sorted(placements, key=lambda each: -each.explained_length):
        is_alike = (
            each.evidence.agreement > _TWIN_AGREEMENT and each.explained_length > _TWIN_AGREEMENT**2 * whole
        )
        if is_alike and (label := store.label(ids[each.shape])) != store.label(view):
            return label
    return None
