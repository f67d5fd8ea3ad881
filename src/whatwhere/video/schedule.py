"""The stages of a search, spread over several frames so that no one frame pays for all."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from whatwhere.geometry import transform_points
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryView
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.pipeline import (
    AFFINE,
    APPEARANCE,
    COARSE,
    FINE,
    FINE_OUTLINES,
    OUTLINES,
    RECTIFIED,
    TILES,
)
from whatwhere.recognition.protocols import Query, Stage
from whatwhere.recognition.sources.keypoints import KeypointSource, explained

_Views = Sequence[LazyQueryView]


def coarse_stages(known: Sequence[Hypothesis]) -> list[Stage]:
    """Search the coarse view only, without the keypoints that the `known` hypotheses explain."""

    def unexplained(view: QueryView) -> QueryView:
        points = transform_points(view.to_photo, view.features.points)
        return view._replace(features=view.features[~explained(points, known)])

    return [OUTLINES, _with_views(COARSE, lambda views: [lambda: unexplained(views[0]())]), RECTIFIED]


def fine_stages(turn: int) -> list[Stage]:
    """Search the coarse and fine views, and one affine view or tile: each in its `turn`."""
    cycle, place = divmod(turn, 3)
    stages, nth = ([AFFINE], 2 * cycle + place) if place < 2 else ([TILES, FINE_OUTLINES], cycle)
    one = _with_views(stages[0], lambda views: [views[nth % len(views)]] if views else [])
    return [OUTLINES, COARSE, RECTIFIED, FINE, RECTIFIED, one, RECTIFIED, *stages[1:]]


def appearance_stage(has_boxes_to_confirm: bool) -> Stage:
    """As in a photo, one large verified object spares the networks, unless a track needs them."""
    return replace(APPEARANCE, is_needed=lambda _: True) if has_boxes_to_confirm else APPEARANCE


def _with_views(stage: Stage, change: Callable[[_Views], _Views]) -> Stage:
    source = stage.source
    assert isinstance(source, KeypointSource)

    def views(query: Query) -> _Views:
        return change(source.views(query))

    return replace(stage, source=replace(source, views=views))
