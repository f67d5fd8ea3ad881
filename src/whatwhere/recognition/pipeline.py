"""The main job: which objects of a catalog appear in a photo, and where.

A search runs `STAGES` from top to bottom, from cheap to costly, and skips those that the answer so far makes
needless. Each stage asks a source for verified hypotheses. Hypotheses that claim the same region then
compete.
"""

from collections.abc import Sequence

import numpy as np

from whatwhere.image import ImageLike
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryImage
from whatwhere.recognition.detections import detections_of
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.protocols import Query, Stage
from whatwhere.recognition.selection import select
from whatwhere.recognition.sources.appearance import AppearanceSource
from whatwhere.recognition.sources.keypoints import KeypointSource, RectifiedSource, confident
from whatwhere.recognition.sources.outlines import OutlineSource, is_textureless_likely
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Detection


def _may_show_more(query: Query) -> bool:
    """False for a photo that is clearly of one large object, with no hint of another beside it."""
    options, hypotheses = query.options.schedule, query.of_basis("keypoints")
    if not (sure := confident(query, hypotheses)):
        return True
    main = max(sure, key=lambda each: each.area)
    centres = np.array([each.centre for each in hypotheses if each.score >= options.min_other_score])
    return main.area < options.early_stop_area * query.area or not main.comparison.covers(centres).all()


def _may_show_outlines(query: Query) -> bool:
    least = query.options.schedule.min_other_score
    suspects = (each.view for each in query.hypotheses if each.pose_score >= least)
    return _may_show_more(query) or is_textureless_likely(query, suspects)


def _remainder(query: Query) -> list[LazyQueryView]:
    """What lies beside the one large object of a photo that would otherwise end the search."""
    if not (query.photo.is_reduced and query.options.schedule.searches_remainder) or _may_show_more(query):
        return []
    main = max(query.accepted(), key=lambda each: each.area)
    return query.photo.remainder(main.corners)


def _has_found_nothing(query: Query) -> bool:
    return not query.accepted()


def _may_show_small_objects(query: Query) -> bool:
    areas = [each.area for each in query.accepted() if each.basis == "keypoints"]
    limit = query.options.schedule.small_object_area * query.area
    return min(areas, default=0) < limit and any(name == FINE.name for name, _ in query.results)


#: Textureless objects. This does nothing for a catalog that has none.
OUTLINES = Stage("outlines", OutlineSource(side=1200), _may_show_outlines)
#: The photo at 600 to 1,200 pixels, for objects from about an eighth of its side.
COARSE = Stage("quick", KeypointSource(lambda query: [query.photo.coarse], max_candidates=4))
#: The rest of a large photo, for objects whose keypoints a larger one has crowded out.
REMAINDER = Stage("quick", KeypointSource(_remainder, max_candidates=2, min_inliers=3))
#: Twice the coarse size, with exhaustive matching of the best candidates, for small and weakly matched
#: objects.
FINE = Stage(
    "sharp",
    KeypointSource(lambda query: [query.photo.fine], max_candidates=8, exhaustive_rows=4000, min_inliers=3),
    _may_show_more,
)
#: Simulated tilts, as in ASIFT, for steep views.
AFFINE = Stage(
    "slanted",
    KeypointSource(
        lambda query: query.photo.affine_views(tilt=3, directions=7), max_candidates=3, exhaustive_rows=1000
    ),
    _has_found_nothing,
)
#: A large photo at full resolution, for tiny objects.
TILES = Stage(
    "tiled", KeypointSource(lambda query: query.photo.tiles(), max_candidates=6), _may_show_small_objects
)
FINE_OUTLINES = Stage("outlines", OutlineSource(side=3000, only_if_reduced=True), _has_found_nothing)
#: The photo warped by each uncertain pose of the stage before, and matched again, for solids and poor poses.
RECTIFIED = Stage("rectified", RectifiedSource())
#: Pretrained networks, for crumpled packs, logos and solids. This does nothing for a catalog without
#: embeddings.
APPEARANCE = Stage("appearance", AppearanceSource(), _may_show_more)

STAGES = (
    COARSE,
    RECTIFIED,
    REMAINDER,
    RECTIFIED,
    OUTLINES,
    FINE,
    RECTIFIED,
    AFFINE,
    RECTIFIED,
    TILES,
    RECTIFIED,
    FINE_OUTLINES,
    APPEARANCE,
)


def run_stages(query: Query, stages: Sequence[Stage] = STAGES, thorough: bool = False) -> Query:
    """Fill `query` with the hypotheses of each stage that it needs, or of all if `thorough`."""
    for stage in stages:
        if thorough or stage.is_needed(query):
            for proposals in stage.source.propose(query):
                query.results.append((stage.name, proposals))
                query.hypotheses += proposals.hypotheses
    return query


def queries_of(
    store: ReferenceStore,
    image: ImageLike,
    mask: ImageLike | None,
    mirrored: bool,
    thorough: bool,
    wanted: WantedViews | None = None,
    min_score: float = 0.5,
) -> list[Query]:
    """The finished search of a photo, and then that of its mirror image if asked for."""
    photo = QueryImage(image, mask, needs_colours=True)
    photos = [photo, photo.mirrored()] if mirrored else [photo]
    return [
        run_stages(Query(store, each, wanted=wanted, min_score=min_score), thorough=thorough)
        for each in photos
    ]


def find(
    store: ReferenceStore,
    image: ImageLike,
    *,
    mask: ImageLike | None = None,
    mirrored: bool = False,
    thorough: bool = False,
    similar: bool = False,
    wanted: WantedViews | None = None,
    min_score: float = 0.5,
) -> list[Detection]:
    """See `Catalog.find`."""
    queries = queries_of(store, image, mask, mirrored, thorough, wanted, min_score)
    return detections_of(queries[0].photo.size, *map(select, queries), similar=similar)
