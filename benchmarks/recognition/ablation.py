"""Each special rule of `find` switched off in turn, without the networks, to see what it gains."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from harness.rows import Cells, Setup, is_chosen

from recognition.object_sets import object_set
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.conflicts import resolve_conflicts
from whatwhere.recognition.options import DEFAULTS
from whatwhere.recognition.pipeline import run_stages
from whatwhere.recognition.protocols import Query

#: Each set, and the step through its photos.
SETS = {"grocery": 4, "landmarks": 2, "cereal": 3, "banknotes": 4}
#: The value that switches each option's rule off.
RULES = {
    "proposal.strong_support": math.inf,
    "proposal.repeats_shortlist": False,
    "proposal.min_side": 0,
    "proposal.min_inlier_share": 0,
    "proposal.max_rematches": 0,
    "proposal.min_look_alike_support": math.inf,
    "proposal.guides_matching": False,
    "verification.firm_inliers": 0,
    "verification.planar_agreement": 0,
    "verification.chance_epipolar_inliers": 0,
    "verification.chance_guided_inliers": 0,
    "verification.rejects_partial_matches": False,
    "verification.checks_contradictions": False,
    "conflicts.score_margin": 1e-9,
    "conflicts.hue_weight": 0,
    "conflicts.edge_weight": 0,
    "conflicts.logit_weight": 0,
}


def rows(setup: Setup) -> Iterator[Cells]:
    sets = [
        (data := object_set(setup, name), data.new_catalog(neural=False).snapshot(), data.queries[::step])
        for name, step in SETS.items()
    ]
    for rule in filter(is_chosen, ["none", *RULES]):
        options = DEFAULTS
        if rule in RULES:
            group, name = rule.split(".")
            options = replace(DEFAULTS, **{group: replace(getattr(DEFAULTS, group), **{name: RULES[rule]})})
        texts, start = {"Switched off": rule}, time.process_time()
        for data, store, photos in sets:
            right = wrong = 0
            for photo in photos:
                found = resolve_conflicts(run_stages(Query(store, QueryImage(photo), options)))
                answers, shown = (
                    Counter(each.label for each in found if each.is_exact),
                    Counter(data.truth[photo.name]),
                )
                right, wrong = right + (answers & shown).total(), wrong + (answers - shown).total()
            texts[f"`{data.name}`: right; other"] = f"{right}; {wrong}"
        yield Cells(texts | {"Time": f"{time.process_time() - start:.1f} s"})
