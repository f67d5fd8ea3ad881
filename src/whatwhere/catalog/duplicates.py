"""Finding copies of one picture: resized, cropped, recompressed, mirrored, recoloured or captioned.

Each view, and its mirror image, asks the index for its like. Two views are copies if a mere scaling and
shift lays a large part of one onto the other, and their edges then agree in fine detail. A second photo
of the same scene fails by its perspective, and a product's other flavour by the parts that differ.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.adding import Progress
from whatwhere.catalog.candidates import poses_of, shortlist
from whatwhere.catalog.references import Reference
from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry.verification import verify
from whatwhere.keypoints.glances import Photo
from whatwhere.simd import stream_in_parallel

_LEAST_CLUSTER = 8


def duplicates(snapshot: Snapshot, progress: Progress | None) -> list[list[str]]:
    groups: dict[str, set[str]] = {}
    for done, labels in enumerate(stream_in_parallel(partial(_copies, snapshot), snapshot.each_view()), 1):
        if len(labels) > 1:
            group = labels.union(*(groups.get(label, ()) for label in labels))
            groups.update(dict.fromkeys(group, group))
        if progress is not None:
            progress(done, len(snapshot))
    return [sorted(groups[label]) for label in sorted(groups) if label == min(groups[label])]


def _copies(snapshot: Snapshot, view: int) -> set[str]:
    """The label of a view, and those of its copies."""
    labels, stored = {snapshot.label(view)}, snapshot.picture(view)
    for is_mirrored in False, True:
        photo = Photo(stored.jpeg, stored.mask, is_mirrored)
        glance = photo.quick()
        for lead in shortlist(snapshot, glance.features):
            if lead.cluster >= _LEAST_CLUSTER and (label := snapshot.label(lead.view)) not in labels:
                for pose in poses_of(snapshot, lead, _LEAST_CLUSTER)[:1]:
                    if _is_copy(snapshot.reference(lead.view), photo, glance.to_photo @ pose.matrix):
                        labels.add(label)
    return labels


def _is_copy(reference: Reference, photo: Photo, matrix: NDArray[np.float64]) -> bool:
    return verify(reference.pattern, photo.greys, matrix, False).agreement > 0.95
