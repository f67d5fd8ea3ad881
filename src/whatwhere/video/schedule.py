"""The glances of a search, spread over several frames so that no one frame pays for all."""

from whatwhere.geometry import transform_points
from whatwhere.image import ImageLike
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryImage, QueryView
from whatwhere.recognition.hypothesis import Trial


class GlimpsedFrame(QueryImage):
    """A frame that offers the quick glance only, less what the `known` trials explain."""

    def __init__(self, image: ImageLike, mask: ImageLike | None, known: list[Trial]) -> None:
        super().__init__(image, mask)
        features, to_photo = super().coarse()
        for trial in known:
            features = features[~trial.comparison.explains(transform_points(to_photo, features.points))]
        self._quick = QueryView(features, to_photo)

    def coarse(self) -> QueryView:
        return self._quick

    def fine(self) -> QueryView:
        return self._quick._replace(features=self._quick.features[:0])

    def affine_views(self, tilt: float, directions: int) -> list[LazyQueryView]:
        return []

    def tiles(self) -> list[LazyQueryView]:
        return []


class StudiedFrame(QueryImage):
    """A frame that also offers the sharp glance, and one slant or tile: each in its `turn`."""

    def __init__(self, image: ImageLike, mask: ImageLike | None, turn: int) -> None:
        super().__init__(image, mask)
        self._round, self._place = divmod(turn, 3)

    def affine_views(self, tilt: float, directions: int) -> list[LazyQueryView]:
        turn = 2 * self._round + self._place
        return _one_of(super().affine_views(tilt, directions), turn) if self._place < 2 else []

    def tiles(self) -> list[LazyQueryView]:
        return _one_of(super().tiles(), self._round) if self._place == 2 else []


def _one_of(glances: list[LazyQueryView], turn: int) -> list[LazyQueryView]:
    return [glances[turn % len(glances)]] if glances else []
