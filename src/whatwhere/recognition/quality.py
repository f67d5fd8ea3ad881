"""How well a picture will serve as a reference, and what would make it better.

Each test first reads the picture's features, which adding has at hand. Only a suspicion leads on to pixels.
"""

import math
from collections.abc import Iterator

import numpy as np

from whatwhere.keypoints.features import Features
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.grade import Fault, Grade
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.shortlist import poses_of, shortlist
from whatwhere.recognition.store import ReferenceStore
from whatwhere.verification.refine import verify

# Where a picture becomes fair, and where poor.
_SIDES = 160, 80  # of a square of the picture's area
_FINE_SCALES = 2.6, 4.5  # the lower quartile of the keypoints' scales
_COUNTS = 100, 40
_SPREADS = 0.12, 0.04  # the share of the picture in a box around most keypoints

_SAMPLE = 100  # The best features stand for all.
_ECHO_DISTANCE = 45  # Descriptors as close as this show the same motif.
_TWIN_SUSPECTS, _TWIN_MATCHES = 8, 10
_TWIN_AGREEMENT, _TWIN_AREA = 0.6, 0.5


def grade(store: ReferenceStore, view: int, reference: Reference | None = None) -> Grade:
    """Grade a view. Its `reference`, if at hand, saves describing it again."""
    reference = reference or store.reference(view)
    if view in store.textureless_views:
        from whatwhere.recognition.outline_quality import shape_faults  # Other catalogs never load it.

        faults = list(shape_faults(store, view, reference))
    else:
        sample = reference.features[:_SAMPLE]
        faults = [
            *_want_of_detail(reference),
            *_bunching(reference),
            *_repetition(reference, sample),
            *_twin(store, store.label(view), reference, sample),
        ]
    faults.sort(key=lambda fault: fault[0] != "poor")
    return Grade(faults[0][0] if faults else "good", tuple(reason for _, reason in faults))


def _want_of_detail(reference: Reference) -> Iterator[Fault]:
    """A small or blurred picture has few features too, but the cause is what the user can mend."""
    (width, height), features = reference.stored.size, reference.features
    side, scale = math.sqrt(math.prod(reference.size)), np.sort(features.scales)[len(features) // 4]
    is_bare = len(features) < _COUNTS[1]
    if side < _SIDES[0]:
        reason = f"It is small ({width} x {height} pixels): use a larger picture."
        yield "poor" if side < _SIDES[1] or is_bare else "fair", reason
    elif scale > _FINE_SCALES[0]:
        yield (
            "poor" if scale > _FINE_SCALES[1] or is_bare else "fair",
            "It is blurred: use a sharper picture.",
        )
    elif len(features) < _COUNTS[0]:
        reason = f"It has only {len(features)} features: show a side with more print or texture."
        yield "poor" if is_bare else "fair", reason


def _bunching(reference: Reference) -> Iterator[Fault]:
    points = np.sort(reference.features.points, axis=0)
    strays = len(points) // 20
    spread = (points[-1 - strays] - points[strays]).prod() / math.prod(reference.size)
    if spread < _SPREADS[0]:
        reason = "Its detail is bunched in one small part: crop the picture to that, or show another side."
        yield "poor" if spread < _SPREADS[1] else "fair", reason


def _repetition(reference: Reference, sample: Features) -> Iterator[Fault]:
    _, _, next_nearest = two_nearest(sample.descriptors, reference.features.descriptors)
    echoes = np.mean(next_nearest < _ECHO_DISTANCE**2)
    if echoes > 0.3 and reference.template.repeats:
        yield "poor", "Its pattern repeats, which hides its position: include a part that occurs only once."
    elif echoes > 0.5:
        yield "fair", "Most of its details repeat: include more parts that occur only once."


def _twin(store: ReferenceStore, label: str, reference: Reference, sample: Features) -> Iterator[Fault]:
    """The likeliest other object that looks much the same, over much of both pictures."""
    for candidate in shortlist(store, sample, _TWIN_SUSPECTS):
        if candidate.cluster < _TWIN_MATCHES or (other := store.label(candidate.view)) == label:
            continue
        for pose in poses_of(store, candidate, _TWIN_MATCHES // 2)[:1]:
            pattern = store.reference(candidate.view).template
            comparison = verify(pattern, QueryImage(reference.stored.jpeg).greys, pose.matrix, is_rough=False)
            shared = comparison.covers(reference.features.points).mean()
            if comparison.agreement > _TWIN_AGREEMENT and min(shared, comparison.visible) > _TWIN_AREA:
                yield "fair", f"It is a near twin of {other!r}: merge the two, or show where they differ."
                return
