"""What training chose, and how well that did in cross-validation."""

import math
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from whatwhere.image.draw.notebook import SelfShown
from whatwhere.storage.models import expect, storable


@storable("training report")
@dataclass(frozen=True, eq=False)
class TrainingReport(SelfShown):
    """Each accuracy is the mean over the classes, on held-out pictures.

    Attributes
    ----------
    features : dict
        The share of the weight that each chosen feature has, the largest first.
    classifier : str
    accuracy : float or None
        Of the whole procedure: each fold had its own choice of features and weights, made without it.
        None if no class has two pictures.
    candidates : dict
        The accuracy of each feature that was tried, alone, the best first.
    classes : dict
        The accuracy on each class that has two pictures or more.
    pictures : int
        How many the model learned from.
    validated : int
        How many of them the accuracies were measured on.
    duplicates, unreadable : int
        How many were left out.
    """

    features: dict[str, float]
    classifier: str
    accuracy: float | None
    candidates: dict[str, float] = field(repr=False)
    classes: dict[str, float] = field(repr=False)
    pictures: int
    validated: int = field(repr=False)
    duplicates: int = field(repr=False)
    unreadable: int = field(repr=False)

    def __post_init__(self) -> None:
        figures = *self.features.values(), *self.candidates.values(), *self.classes.values()
        expect(all(map(math.isfinite, [self.accuracy or 0, *figures])), "a report's figures are finite")

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {name: _rounded(value) for name, value in vars(self).items()}

    def draw(self) -> Image.Image:
        """A bar for the accuracy of each candidate, with the chosen ones' weights, and one for the fusion."""
        from matplotlib.figure import Figure

        from whatwhere.image.drawing import rendered

        weights = [
            f"  weight {self.features[name]:.0%}" if name in self.features else "" for name in self.candidates
        ]
        accuracies = [self.accuracy or 0, *self.candidates.values()]
        figure = Figure((8, 1.2 + 0.35 * len(accuracies)), 110, layout="constrained")
        plot = figure.add_subplot(xlabel="Cross-validated accuracy", xlim=(0, 1), frame_on=False)
        colours = ["tab:green", *("tab:blue" if weight else "tab:gray" for weight in weights)]
        bars = plot.barh(["the model", *self.candidates], accuracies, color=colours)
        texts = [
            f"{accuracy:.1%}{weight}" for accuracy, weight in zip(accuracies, ["", *weights], strict=True)
        ]
        plot.bar_label(bars, texts, padding=4, annotation_clip=False)
        plot.invert_yaxis()
        return rendered(figure)

    _picture = draw


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _rounded(each) for name, each in value.items()}
    return round(value, 4) if isinstance(value, float) else value
