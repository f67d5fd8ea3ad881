"""How well a textureless picture will serve as a reference, which is found by its outline."""

from collections.abc import Iterator

from whatwhere.image import load
from whatwhere.outlines.search import place_shapes
from whatwhere.recognition.grade import Fault, Limits
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.store import ReferenceStore

_MIN_EXTENT = Limits(80, 40)  # pixels, along the object's longer side
_MIN_SHARPNESS = Limits(0.2, 0.14)
_MIN_TURNING = Limits(1.0, 0.45)  # A rectangle's corners come to about 1.

_MIN_TWIN_AGREEMENT = 0.85  # the share of edges
_TWIN_SIDE = 200  # pixels, at which the object is drawn to look for twins
_TWIN_MARGIN = 24  # pixels


def shape_faults(reference: Reference) -> Iterator[Fault]:
    shape = reference.shape
    extent = round(2 * shape.to_reference[0, 0])
    if level := _MIN_EXTENT.level_of(extent):
        yield (
            level,
            f"Its shape is small ({extent} pixels long): use a larger picture, or crop it to the shape.",
        )
    elif level := _MIN_SHARPNESS.level_of(shape.sharpness):
        yield level, "It is blurred: use a sharper picture."
    if level := _MIN_TURNING.level_of(shape.turning):
        yield (
            level,
            "Its outline is simple, so it must show clearly, and anything of that shape may pass for it.",
        )


def twin_by_outline(store: ReferenceStore, view: int, reference: Reference) -> Iterator[Fault]:
    """Another plain object of nearly the same shape."""
    if twin := _twin(store, view, reference):
        yield "fair", f"Its outline is nearly that of {twin!r}: merge the two, or show where they differ."


def _twin(store: ReferenceStore, view: int, reference: Reference) -> str | None:
    """Another object whose outline lies on this one's, and explains as much of it."""
    figure, ids = reference.figure, list(store.textureless_views)
    picture = figure.drawn(_TWIN_SIDE / figure.extent, _TWIN_MARGIN)
    placements = place_shapes(store.shape_index, load(picture, colour=True))
    whole = reference.shape.templates[-1].length * _TWIN_SIDE / 2
    for each in sorted(placements, key=lambda each: -each.explained_length):
        is_alike = (
            each.evidence.agreement > _MIN_TWIN_AGREEMENT
            and each.explained_length > _MIN_TWIN_AGREEMENT**2 * whole
        )
        if is_alike and (label := store.label(ids[each.shape])) != store.label(view):
            return label
    return None
