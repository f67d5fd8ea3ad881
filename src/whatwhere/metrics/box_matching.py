"""Matching detected boxes with true ones, best score first, by the rules of Pascal VOC and of COCO.

Under VOC's [1]_, a detection goes to the true box that it overlaps most, and is false if that one is taken.
Under COCO's [2]_, it goes to the best of those that are still free, and to an ignored one only failing that.

.. [1] Everingham et al., "The PASCAL Visual Object Classes (VOC) Challenge", IJCV 2010.
.. [2] Lin et al., "Microsoft COCO: Common Objects in Context", ECCV 2014.
"""

from numpy.typing import NDArray

from whatwhere.metrics.iou import OVER_FIRST, OVER_UNION, iou_of_rows
from whatwhere.simd import kernel

#: In place of the index of a true box.
FALSE_ALARM, IGNORED = -1, -2


@kernel
def match_boxes(
    found: NDArray,
    spans: NDArray,
    true: NDArray,
    ignored: NDArray,
    crowds: NDArray,
    min_ious: NDArray,
    ious: NDArray,
    taken: NDArray,
    matches: NDArray,
) -> None:
    """Write to `matches` the true box of each `found` box in turn, or `FALSE_ALARM` or `IGNORED`.

    A box's `spans` are the first and the end of its picture's `true` boxes, and how many rules apply to it.
    Rule 0 is VOC's and the others are COCO's. Each has an entry in `min_ious`, and a row of `taken` and of
    `matches`. `ious` has room for one value for each true box.
    """
    for at in range(len(found)):
        first, end, rules = spans[at, 0], spans[at, 1], spans[at, 2]
        nearest, best, best_ignored, best_in_crowd = 0, 0.0, 0.0, 0.0
        for other in range(first, end):
            iou = ious[other] = iou_of_rows(
                found, at, true, other, OVER_FIRST if crowds[other] else OVER_UNION
            )
            if ignored[other]:
                best_ignored = max(best_ignored, iou)
            if crowds[other]:  # It must not take a detection from an object that stands within it.
                best_in_crowd = max(best_in_crowd, iou)
            elif iou > best:
                nearest, best = other, iou
        for rule in range(rules):
            min_iou = min_ious[rule]
            chosen = IGNORED if (best_ignored if rule else best_in_crowd) >= min_iou else FALSE_ALARM
            if best >= min_iou and rule:
                for other in range(first, end):  # Of equals, COCO's code takes the last.
                    if ious[other] >= min_iou and not (ignored[other] or taken[rule, other]):
                        chosen, min_iou = other, ious[other]
            elif best >= min_iou and not taken[rule, nearest]:
                chosen = IGNORED if ignored[nearest] else nearest
            if chosen >= 0:
                taken[rule, chosen] = True
            matches[rule, at] = chosen
