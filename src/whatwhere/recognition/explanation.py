"""Why a search answered as it did: what was shortlisted, what matched, and the test that each failed."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image import ImageLike, Picture
from whatwhere.image.draw.notebook import SelfShown
from whatwhere.image.drawing import contact_sheet, draw_matches, from_original
from whatwhere.metrics.iou import box_iou
from whatwhere.recognition.conflicts import resolve_conflicts, same_region
from whatwhere.recognition.detections import detections_of
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.pipeline import APPEARANCE, OUTLINES, queries_of
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.selection import select
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Detection
from whatwhere.verification.score import SCORE_THRESHOLD

_MAX_FAILURES = 6
_MAX_PANELS = 12
_PANEL_SIDE = 480
_TINT = 255, 0, 200, 70


class Verdict(NamedTuple):
    """What became of one candidate. `hypothesis` is None if its matches gave no pose."""

    label: str
    outcome: str
    reason: str
    jpeg: bytes
    hypothesis: Hypothesis | None


@dataclass(frozen=True, eq=False)
class Explanation(SelfShown):
    """The `detections` that `Catalog.find` gives, and a few `lines` on how they came about."""

    detections: list[Detection]
    lines: list[str]
    _panels: list[tuple[Verdict, Picture]] = field(repr=False)

    def picture(self) -> Image.Image:
        """Each candidate beside the photo, with its matches, its outline and its verdict."""
        panels, captions = [], []
        for verdict, photo in self._panels:
            hypothesis, nothing = verdict.hypothesis, np.empty((0, 2))
            drawn: tuple[NDArray, NDArray, NDArray | None] = (
                (hypothesis.reference_points, hypothesis.photo_points, hypothesis.corners)
                if hypothesis
                else (nothing, nothing, None)
            )
            if len(cells := _differences(hypothesis)):  # The marks matter, and matches would hide them.
                photo, drawn = _marked(photo, cells), (nothing, nothing, drawn[2])
            panels.append(draw_matches(verdict.jpeg, photo, *drawn, max_side=_PANEL_SIDE))
            captions.append(f"{verdict.label}: {verdict.outcome}")
        return contact_sheet(panels, captions, side=_PANEL_SIDE * 3 // 2)

    _picture = picture


def _marked(photo: Picture, cells: NDArray[np.float64]) -> Picture:
    """The photo with some cells tinted."""
    canvas = Image.fromarray(photo.pixels)
    pen = ImageDraw.Draw(canvas, "RGBA")
    for corners in cells:
        pen.polygon(from_original(photo, corners).ravel().tolist(), _TINT, _TINT[:3])
    return replace(photo, pixels=np.asarray(canvas))


def explain(
    store: ReferenceStore,
    image: ImageLike,
    *,
    mask: ImageLike | None = None,
    mirrored: bool = False,
    thorough: bool = False,
    similar: bool = False,
    wanted: WantedViews | None = None,
    min_score: float = SCORE_THRESHOLD,
) -> Explanation:
    """See `Catalog.explain`."""
    queries = queries_of(store, image, mask, mirrored, thorough, wanted, min_score)
    answers, lines, panels = list(map(resolve_conflicts, queries)), [], []
    for query, found in zip(queries, answers, strict=True):
        verdicts, shown = _verdicts(query, found), query.photo.picture(2 * _PANEL_SIDE)
        lines += [_summary(query), *_appearance_summary(query)]
        lines += [f"  {each.label}: {each.outcome}; {each.reason}" for each in verdicts]
        panels += [(verdict, shown) for verdict in verdicts[:_MAX_PANELS]]
    return Explanation(
        detections_of(queries[0].photo.size, *map(select, queries, answers), similar=similar), lines, panels
    )


def _summary(query: Query) -> str:
    is_mirrored, outlines = query.photo.is_mirrored, ""
    if any(name == OUTLINES.name for name, _ in query.results):
        title = "Mirrored outlines" if is_mirrored else "Outlines"
        outlines = f"{title}: {len(query.of_basis('outline'))} poses of plain objects came near to fitting."
    results = [(name, each) for name, each in query.results if name not in (OUTLINES.name, APPEARANCE.name)]
    if not results:
        return outlines or "The catalog is empty."
    names = ", ".join(dict.fromkeys(name for name, _ in results))
    keypoints = max(proposals.keypoints for _, proposals in results)
    tried = len(query.of_basis("keypoints"))
    shortlisted = {view for _, proposals in results for view, _ in proposals.shortlist}
    return (
        f"{'Mirrored looks' if is_mirrored else 'Looks'}: {names}, with up to {keypoints} keypoints. "
        f"{len(shortlisted)} pictures were shortlisted, and {tried} poses tried. {outlines}"
    ).rstrip()


def _appearance_summary(query: Query) -> list[str]:
    """A line, if the networks looked."""
    if all(name != APPEARANCE.name for name, _ in query.results):
        return []
    title, count = (
        "Mirrored appearance" if query.photo.is_mirrored else "Appearance",
        len(query.of_basis("appearance")),
    )
    return [f"{title}: {count} {'region was' if count == 1 else 'regions were'} compared by the networks."]


def _verdicts(query: Query, found: list[Hypothesis]) -> list[Verdict]:
    """Every instance found, the best hypothesis of each other object, and the candidates with no pose."""
    failures: dict[str, Verdict] = {}
    for each in sorted(query.hypotheses, key=lambda each: (each.basis != "outline", -each.evidence.log_odds)):
        if each.label not in failures:
            failures[each.label] = _verdict(each, *_failure(each, found))
    candidates = [entry for _, proposals in query.results for entry in proposals.shortlist]
    for view, votes in sorted(candidates, key=lambda entry: -entry[1])[: 4 * _MAX_FAILURES]:
        label, reason = query.store.label(view), f"at most {votes} of its matches point to one place"
        jpeg = query.store.reference(view).stored.jpeg
        failures.setdefault(label, Verdict(label, "no pose", reason, jpeg, None))
    for each in found:
        failures.pop(each.label, None)
    successes = [
        _verdict(each, f"found{_by(each)}, score {each.score:.2f}", each.measures)
        if each.is_exact
        else _look_alike(each)
        for each in found
    ]
    return successes + list(failures.values())[:_MAX_FAILURES]


def _verdict(hypothesis: Hypothesis, outcome: str, reason: str) -> Verdict:
    return Verdict(hypothesis.label, outcome, reason, hypothesis.reference.stored.jpeg, hypothesis)


def _by(hypothesis: Hypothesis) -> str:
    return " by appearance" if hypothesis.basis == "appearance" else ""


def _look_alike(hypothesis: Hypothesis) -> Verdict:
    where = "differs where it is marked" if len(_differences(hypothesis)) else "differs a little throughout"
    reason = f"{hypothesis.measures}, but its print or colour {where}"
    return _verdict(hypothesis, f"a look-alike, score {hypothesis.score:.2f}", reason)


def _differences(hypothesis: Hypothesis | None) -> NDArray[np.float64]:
    """The corners of each cell in which a look-alike differs, in the photo."""
    if hypothesis is None or hypothesis.is_exact or hypothesis.contradiction is None:
        return np.empty((0, 4, 2))
    return hypothesis.contradiction.cells


def _has_beaten(found: Hypothesis, other: Hypothesis) -> bool:
    return found.touches(other.box) if found.basis == "appearance" else same_region(found, other)


def _failure(hypothesis: Hypothesis, found: list[Hypothesis]) -> tuple[str, str]:
    if hypothesis.rejection == "ambiguous":
        return hypothesis.rejection, "its pattern repeats, and fits as well one tile further"
    if hypothesis.rejection == "mirrored":
        return hypothesis.rejection, "its keypoints match far better flipped, so search for mirror images too"
    if hypothesis.rejection:
        return (
            "agrees in a small part only",
            f"{hypothesis.inliers} matches, in a part as small as a logo or a frame",
        )
    if hypothesis.pose_score >= SCORE_THRESHOLD and found and hypothesis.basis == "appearance":
        holder = found[box_iou([hypothesis.box], [each.box for each in found], over="smaller").argmax()]
        return f"lost to {holder.label}", f"{hypothesis.measures}, but the evidence for that is stronger"
    if hypothesis.pose_score >= SCORE_THRESHOLD:
        winner = next((each.label for each in found if _has_beaten(each, hypothesis)), "a look-alike")
        return f"lost to {winner}", "that fits better where the two differ"
    return f"{hypothesis.evidence.weakest}, score {hypothesis.pose_score:.2f}", hypothesis.measures
