"""Why stitching answered as it did: what became of each pair of photos that was compared."""

from collections.abc import Iterable
from typing import NamedTuple

from whatwhere.image import name_of
from whatwhere.stitching.inputs import InputImage

#: The `closeness` of a pair that was joined. That of any other is 1 at most.
JOINED = 2.0

_MAX_REFUSALS = 3  # that are told for a photo which is left out


class _PairVerdict(NamedTuple):
    a: InputImage
    b: InputImage
    text: str
    closeness: float


class PairVerdicts:
    """For each pair, the closest attempt at joining it. `numbers` are the places among the inputs."""

    def __init__(self, photos: list[InputImage], numbers: Iterable[int]) -> None:
        self.remarks: list[str] = []
        self._photos = photos
        self._names = {
            photo.digest: f"picture {number + 1}" if (name := name_of(photo.image)).startswith("<") else name
            for photo, number in zip(photos, numbers, strict=True)
        }
        self._verdicts: dict[frozenset[int], _PairVerdict] = {}

    def add(self, a: InputImage, b: InputImage, text: str, closeness: float) -> None:
        key = frozenset((a.digest, b.digest))
        if key not in self._verdicts or closeness >= self._verdicts[key].closeness:
            self._verdicts[key] = _PairVerdict(a, b, text, closeness)

    def forget_joins(self) -> None:
        """Make room for another way of placing the photos."""
        self._verdicts = {key: each for key, each in self._verdicts.items() if each.closeness < JOINED}

    def lines(self, placed: list[InputImage]) -> list[str]:
        """The remarks, the pairs that were joined, and the nearest misses of each photo not `placed`."""
        ordered = sorted(self._verdicts.values(), key=lambda each: -each.closeness)
        lines = [*self.remarks, *(self._line(each) for each in ordered if each.closeness == JOINED)]
        digests = {photo.digest for photo in placed}
        for photo in self._photos:
            if photo.digest not in digests:
                own = [each for each in ordered if photo.digest in (each.a.digest, each.b.digest)]
                lines.append(f"{self._names[photo.digest]}: not placed, with {len(photo.features)} keypoints")
                lines += [f"  {self._line(each)}" for each in own if each.closeness < JOINED][:_MAX_REFUSALS]
        return lines

    def _line(self, verdict: _PairVerdict) -> str:
        return f"{self._names[verdict.a.digest]} and {self._names[verdict.b.digest]}: {verdict.text}"
