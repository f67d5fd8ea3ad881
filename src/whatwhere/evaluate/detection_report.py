"""How a detector did: its figures, its mistakes, and drawings of both."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whatwhere.datasets import BoxSet, coco_results
from whatwhere.evaluate.answers import rounded
from whatwhere.evaluate.failure_drawings import FailureCase, failure_sheet
from whatwhere.image.draw.notebook import SelfShown
from whatwhere.metrics.detection import Curve
from whatwhere.results import Detection
from whatwhere.storage.drawings import DrawingFolder


@dataclass(frozen=True)
class BoxMistake:
    """A false alarm, or a missed object with the `score` of the low-scoring detection that hit it, if any."""

    picture: str
    label: str
    score: float
    box: list[float]


@dataclass(frozen=True)
class DetectionFigures:
    """The figures of one class. `found` and `false_alarms` count the detections that score 0.5 or more."""

    objects: int
    found: int
    false_alarms: int
    average_precision: float
    coco_average_precision: float
    recall_at_equal_error: float
    log_average_miss_rate: float


@dataclass(frozen=True, eq=False)
class DetectionReport(SelfShown):
    """How a detector did on a set.

    Attributes
    ----------
    mean_average_precision : float
        Over the set's classes, by VOC's rule at `overlap`.
    coco_average_precision : float
        The same by COCO's rule, over overlaps of 0.5 to 0.95.
    classes : dict
        The `DetectionFigures` of each class.
    unknown_to_model, unknown_to_set : list of str
        Classes that only the set has, whose objects are all missed, and that only the detector has.
    misses, false_alarms : list of BoxMistake
        At a score of 0.5, the worst first.
    detections : list
        Those of each picture, under the set's name for their class.
    training_pictures : int or None
        How many of the pictures the model was trained on. None if it keeps no record of them.
    """

    overlap: float
    mean_average_precision: float
    coco_average_precision: float
    classes: dict[str, DetectionFigures] = field(repr=False)
    unknown_to_model: list[str] = field(repr=False)
    unknown_to_set: list[str] = field(repr=False)
    misses: list[BoxMistake] = field(repr=False)
    false_alarms: list[BoxMistake] = field(repr=False)
    curves: dict[str, Curve] = field(repr=False)
    box_set: BoxSet = field(repr=False)
    detections: list[list[Detection]] = field(repr=False)
    training_pictures: int | None = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return rounded(
            {
                "task": "detection",
                "pictures": len(self.box_set.pictures),
                "training_pictures": self.training_pictures,
                "overlap": self.overlap,
                "mean_average_precision": self.mean_average_precision,
                "coco_average_precision": self.coco_average_precision,
                "classes": {label: asdict(figures) for label, figures in self.classes.items()},
                "unknown_to_model": self.unknown_to_model,
                "unknown_to_set": self.unknown_to_set,
                "misses": [asdict(miss) for miss in self.misses],
                "false_alarms": [asdict(alarm) for alarm in self.false_alarms],
            }
        )

    def to_coco(self) -> list[dict[str, Any]]:
        """All the detections as COCO results."""
        return coco_results(self.box_set, self.detections)

    def draw(self, folder: str | os.PathLike) -> list[Path]:
        """Save the `drawings` as PNG, over nothing but earlier drawings. Returns the files."""
        return DrawingFolder(folder, (each.path for each in self.box_set.pictures)).save_all(self.drawings())

    def _picture(self) -> Image.Image:
        from whatwhere.evaluate.plots import plot_curves

        lines = {
            label: (curve.average_precision, np.r_[0, curve.recall], np.r_[curve.best_precision, 0])
            for label, curve in self.curves.items()
        }
        title = f"Precision and recall, with AP at {self.overlap:g} overlap"
        return plot_curves(lines, title, steps="steps-post", xlabel="Recall", ylabel="Precision")

    def drawings(self) -> dict[str, Image.Image]:
        """Two plots and two contact sheets, by name."""
        from whatwhere.evaluate.plots import plot_curves

        miss_rates = {}
        for label, curve in self.curves.items():
            alarms, missed = np.r_[0, curve.false_alarms_per_picture, 1e6], np.r_[1, curve.miss_rate]
            miss_rates[label] = curve.log_average_miss_rate, alarms.clip(1e-6), np.r_[missed, missed[-1]]
        return {
            "precision-recall": self._picture(),
            "miss-rate": plot_curves(
                miss_rates,
                "Miss rate, with its log-average",
                steps="steps-post",
                lower_is_better=True,
                xscale="log",
                xlim=(0.005, 20),
                xlabel="False alarms per picture",
                ylabel="Miss rate",
            ),
            "misses": failure_sheet(list(map(_failure_case, self.misses))),
            "false-alarms": failure_sheet(list(map(_failure_case, self.false_alarms))),
        }


def _failure_case(mistake: BoxMistake) -> FailureCase:
    return FailureCase(
        mistake.picture, f"{mistake.label} {mistake.score:.2f}, {Path(mistake.picture).stem}", mistake.box
    )
