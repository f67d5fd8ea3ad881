"""Answers as flat rows, for spreadsheets and data frames. It reads their JSON form, and needs no NumPy."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

FlatRow: TypeAlias = dict[str, Any]

_BOX = "x0", "y0", "x1", "y1"
_PLAIN = "label", "score", "basis", "verified", "view", "mirrored", "exact", "id", "start", "end"
# Metadata never takes these columns, even in a table that lacks them, so that a key has one name everywhere.
_RESERVED = frozenset(
    {"image", "photo", "count", "rank", "error", "drawing", "x", "y", "z", "tilt", *_BOX, *_PLAIN}
)


def answer_rows(
    image: str | int, answers: Iterable[Mapping[str, Any]], *, ranked: bool = False
) -> list[FlatRow]:
    """A row for each detection, hit or prediction. A picture that has none gets one row, without a label."""
    rows = [
        {"image": image} | ({"rank": rank} if ranked else {}) | _cells(answer)
        for rank, answer in enumerate(answers, 1)
    ]
    return rows or [{"image": image, "label": None}]


def counts_of(detections: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each label's count and any metadata, sorted. A look-alike is not the object, and is not counted."""
    counts: dict[str, dict[str, Any]] = {}
    for each in detections:
        if each.get("exact", True):
            metadata = {"metadata": each["metadata"]} if "metadata" in each else {}
            entry = counts.setdefault(each["label"], {"label": each["label"], "count": 0} | metadata)
            entry["count"] += each.get("count", 1)
    return [counts[label] for label in sorted(counts)]


def count_rows(image: str | int, detections: Iterable[Mapping[str, Any]]) -> list[FlatRow]:
    """A row for each label among detections, or among their `counts_of`, with its count and metadata."""
    rows = [
        {"image": image, "label": each["label"], "count": each["count"]}
        | metadata_cells(each.get("metadata", {}))
        for each in counts_of(detections)
    ]
    return rows or [{"image": image, "label": None, "count": 0}]


def metadata_cells(metadata: Mapping[str, Any], taken: Iterable[str] = ()) -> FlatRow:
    """A column for each key. One whose name is reserved or `taken` becomes ``metadata.KEY``."""
    names = _RESERVED.union(taken)
    return {
        f"metadata.{key}" if key in names or key.startswith("metadata.") else key: value
        for key, value in metadata.items()
    }


def cell_text(value: Any) -> str:
    """Text stays as it is, None is empty, and all else is JSON."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _cells(answer: Mapping[str, Any]) -> FlatRow:
    row = {key: answer[key] for key in _PLAIN[:2]}
    if "box" in answer:
        row |= dict(zip(_BOX, answer["box"] or [None] * 4, strict=True))
    row |= {key: answer[key] for key in _PLAIN[2:] if key in answer}
    if "basis" in answer:  # JSON leaves out what is usual, where an empty cell would read as unknown.
        row |= {"mirrored": answer.get("mirrored", False), "exact": answer.get("exact", True)}
    if pose := answer.get("pose"):
        row |= dict(zip("xyz", pose["translation"], strict=True)) | {"tilt": pose["tilt"]}
    return row | metadata_cells(answer.get("metadata", {}))
