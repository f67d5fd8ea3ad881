"""Plots as pictures. Matplotlib is used without pyplot, so no window opens and no global state changes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.draw.text import legible
from whatwhere.image.drawing import rendered

_MAX_NAME_LENGTH = 28  # characters
_LEGEND_ROWS = 22
_CELL_INCHES = 0.3
_MAX_LABELLED_CLASSES = 120  # Beyond this the matrix stops growing, and only some rows are named.
_MAX_CURVES = 40  # Ten colours in four kinds of line.
_LINES = "-", "--", ":", "-."

#: The figure that sums a curve up, and its x and y.
PlottedCurve = tuple[float, NDArray, NDArray]


def plot_curves(
    lines: Mapping[str, PlottedCurve],
    title: str,
    *,
    steps: str = "default",
    lower_is_better: bool = False,
    **axes: Any,
) -> Image.Image:
    """One line for each class, the worst first. `axes` are Matplotlib's properties, such as ``xlabel``."""
    names = sorted(lines, key=lambda name: lines[name][0], reverse=lower_is_better)[:_MAX_CURVES]
    columns = math.ceil(len(names) / _LEGEND_ROWS)
    figure = Figure((6 + 2.6 * columns, 5.5), 110, layout="constrained")
    plot = figure.add_subplot()
    handles = []
    for at, name in enumerate(names):
        style: dict[str, Any] = {"color": colormaps["tab10"](at % 10), "linestyle": _LINES[at // 10]}
        handles += plot.plot(*lines[name][1:], drawstyle=steps, **style)
    shown = f": the worst {len(names)} of {len(lines)} classes" if len(names) < len(lines) else ""
    plot.set(**{"title": title + shown, "xlim": (-0.01, 1.01), "ylim": (-0.01, 1.01)} | axes)
    plot.grid(alpha=0.3)
    if names:
        texts = [f"{lines[name][0]:.3f}  {_short(name)}" for name in names]
        legend = figure.legend(handles, texts, loc="outside right upper", ncols=columns, fontsize=9)
        for text, name in zip(legend.get_texts(), names, strict=True):
            _set_font(text, name)
    return rendered(figure)


def plot_confusion(labels: Sequence[str], counts: NDArray[np.int64]) -> Image.Image:
    """Each cell shows its count, and is shaded by its share of the true class."""
    side = 3.5 + _CELL_INCHES * min(max(len(labels), 8), _MAX_LABELLED_CLASSES)
    figure = Figure((side, side), 100, layout="constrained")
    plot = figure.add_subplot(title="Confusion matrix", xlabel="Answer", ylabel="Truth")
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    plot.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)  # The root keeps rare mistakes visible.
    ticks = range(0, len(labels), math.ceil(len(labels) / _MAX_LABELLED_CLASSES))
    names = [_short(labels[at]) for at in ticks]
    plot.set_xticks(ticks, names, rotation=50, ha="right", rotation_mode="anchor")
    plot.set_yticks(ticks, names)
    for texts in plot.get_xticklabels(), plot.get_yticklabels():
        for text, at in zip(texts, ticks, strict=True):
            _set_font(text, labels[at])
    if len(labels) <= _MAX_LABELLED_CLASSES:
        size = 10 if counts.max() < 100 or len(labels) < 6 else 7
        for row, column in np.argwhere(counts).tolist():
            ink = "white" if shares[row, column] > 0.35 else "black"
            count = str(counts[row, column])
            plot.text(column, row, count, color=ink, size=size, ha="center", va="center", in_layout=False)
    return rendered(figure)


def _short(name: str) -> str:
    """One printable line, shortened in the middle."""
    name, half = legible(name)[0], _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half]}...{name[3 - half :]}"


def _set_font(text: Text, name: str) -> None:
    """A class's name is no formula, and may be in any script."""
    text.set_parse_math(False)
    text.get_fontproperties().set_file(legible(name)[1])
