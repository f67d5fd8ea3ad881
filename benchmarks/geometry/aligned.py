"""The rows of `alignment.py`: how many pairs `align` and OpenCV bring within a tolerance of the truth."""

from collections.abc import Iterator

from harness.rows import Row, Setup, Share

from geometry import alignment

_TARGETS = {"oxford": "18", "evd": "5"}
_MEASURES = {"aligned_at_corners": "at the corners", "aligned_over_area": "over the shared area"}


def rows(setup: Setup) -> Iterator[Row]:
    for name in alignment.TOLERANCES:
        setup.folder(name)
    for name, figures in alignment.measure(setup.data).items():
        for key, where in _MEASURES.items():
            both = (Share(figures[side][key], figures["pairs"]) for side in ("whatwhere", "opencv"))
            title = f"`{name}`: aligned within {figures['tolerance']:g} px {where}"
            yield Row(title, *both, "OpenCV", target=_TARGETS.get(name, ""))
