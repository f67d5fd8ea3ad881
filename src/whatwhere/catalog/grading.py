"""How well a picture will serve as a reference, and what would make it better."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from whatwhere.catalog.candidates import poses_of, shortlist, try_pose
from whatwhere.catalog.references import Reference
from whatwhere.catalog.reports import Grade
from whatwhere.catalog.snapshot import Snapshot
from whatwhere.keypoints.glances import Glance, Photo

_Fault: TypeAlias = tuple[Literal["fair", "poor"], str]


def grade(snapshot: Snapshot, view: int, reference: Reference | None = None) -> Grade:
    """Grade a view. Its `reference`, if at hand, saves describing it again."""
    reference = reference or snapshot.reference(view)
    faults = [*_too_little(reference), *_twins(snapshot, view, reference)]
    faults.sort(key=lambda fault: fault[0] != "poor")
    return Grade(faults[0][0] if faults else "good", tuple(reason for _, reason in faults))


def _too_little(reference: Reference) -> Iterator[_Fault]:
    if (count := len(reference.features)) < 100:
        yield "poor" if count < 40 else "fair", f"It has only {count} features: use a side with more detail."


def _twins(snapshot: Snapshot, view: int, reference: Reference) -> Iterator[_Fault]:
    glance = Glance(reference.features[:150], np.eye(3))
    for lead in shortlist(snapshot, glance.features):
        if lead.cluster >= 15 and snapshot.label(lead.view) != snapshot.label(view):
            for pose in poses_of(snapshot, lead, 8)[:1]:
                trial = try_pose(snapshot, lead, pose, glance, Photo(reference.stored.jpeg).greys)
                if trial.comparison.agreement > 0.6:
                    yield (
                        "fair",
                        f"It looks much like {trial.label!r}: add a view that shows how they differ.",
                    )
                    return
