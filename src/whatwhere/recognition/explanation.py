"""Why a search answered as it did: what was shortlisted, what matched, and the test that each failed."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.image import ImageLike, Picture
from whatwhere.image.draw.notebook import SelfShown
from whatwhere.image.drawing import contact_sheet, draw_matches
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.conflicts import claim_one_place
from whatwhere.recognition.hypothesis import Trial
from whatwhere.recognition.pipeline import Search, detections_of, run_searches
from whatwhere.results import Detection
from whatwhere.verification.score import SCORE_THRESHOLD

_MOST_FAILURES = 6
_MOST_PANELS = 12
_PANEL_SIDE = 480


class Verdict(NamedTuple):
    """What became of one candidate. `trial` is None if its matches gave no pose."""

    label: str
    outcome: str
    reason: str
    jpeg: bytes
    trial: Trial | None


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
            trial, nothing = verdict.trial, np.empty((0, 2))
            drawn = (
                (trial.reference_points, trial.photo_points, trial.corners)
                if trial
                else (nothing, nothing, None)
            )
            panels.append(draw_matches(verdict.jpeg, photo, *drawn, max_side=_PANEL_SIDE))
            captions.append(f"{verdict.label}: {verdict.outcome}")
        return contact_sheet(panels, captions, side=_PANEL_SIDE * 3 // 2)

    _picture = picture


def explain(
    snapshot: Snapshot,
    image: ImageLike,
    *,
    mask: ImageLike | None = None,
    mirrored: bool = False,
    thorough: bool = False,
) -> Explanation:
    """See `Catalog.explain`."""
    searches = run_searches(snapshot, QueryImage(image, mask), mirrored, thorough)
    lines, panels = [], []
    for search, winners in searches.items():
        verdicts, shown = _verdicts(snapshot, search, winners), search.photo.picture(2 * _PANEL_SIDE)
        lines += [_summary(search), *(f"  {each.label}: {each.outcome}; {each.reason}" for each in verdicts)]
        panels += [(verdict, shown) for verdict in verdicts[:_MOST_PANELS]]
    return Explanation(detections_of(searches), lines, panels)


def _summary(search: Search) -> str:
    outlines = ""
    if search.shapes is not None:
        title = "Mirrored outlines" if search.photo.is_mirrored else "Outlines"
        outlines = f"{title}: {len(search.shapes.placements)} poses of plain objects came near to fitting."
    if not search.looks:
        return outlines or "The catalog is empty."
    names = ", ".join(dict.fromkeys(look.name for look in search.looks))
    keypoints = max(look.keypoints for look in search.looks)
    title = "Mirrored looks" if search.photo.is_mirrored else "Looks"
    shortlisted = {view for look in search.looks for view, _ in look.shortlist}
    return (
        f"{title}: {names}, with up to {keypoints} keypoints. "
        f"{len(shortlisted)} pictures were shortlisted, and {len(search.trials)} poses tried. {outlines}"
    ).rstrip()


def _verdicts(snapshot: Snapshot, search: Search, winners: list[Trial]) -> list[Verdict]:
    """Every instance found, then the best trial of other objects, then the leads that gave no pose."""
    failures: dict[str, Verdict] = {}
    for trial in search.shapes.best_of_each_view(2 * _MOST_FAILURES) if search.shapes else ():
        failures.setdefault(trial.label, _verdict(trial, *_failure(trial, winners)))
    for trial in sorted(search.trials, key=lambda trial: -trial.evidence.score):
        failures.setdefault(trial.label, _verdict(trial, *_failure(trial, winners)))
    leads = [lead for look in search.looks for lead in look.shortlist]
    for view, votes in sorted(leads, key=lambda lead: -lead[1])[: 4 * _MOST_FAILURES]:
        label, reason = (
            snapshot.label(view),
            f"at most {votes} of its matches point to one place",
        )
        failures.setdefault(
            label, Verdict(label, "no pose", reason, snapshot.reference(view).stored.jpeg, None)
        )
    for winner in winners:
        failures.pop(winner.label, None)
    found = [_verdict(trial, f"found, score {trial.score:.2f}", trial.measures) for trial in winners]
    return found + list(failures.values())[:_MOST_FAILURES]


def _verdict(trial: Trial, outcome: str, reason: str) -> Verdict:
    return Verdict(trial.label, outcome, reason, trial.reference.stored.jpeg, trial)


def _failure(trial: Trial, winners: list[Trial]) -> tuple[str, str]:
    if trial.flaw == "ambiguous":
        return trial.flaw, "its pattern repeats, and fits as well one tile further"
    if trial.flaw:
        return "agrees in a small part only", trial.measures
    if trial.score >= SCORE_THRESHOLD:
        rivals = [winner.label for winner in winners if claim_one_place(winner, trial)]
        return f"lost to {rivals[0] if rivals else 'a look-alike'}", "that fits better where the two differ"
    return f"{trial.evidence.weakest}, score {trial.score:.2f}", trial.measures
