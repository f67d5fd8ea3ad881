"""What a catalog's `add`, `objects` and `check` return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from whatwhere.errors import WhatwhereError
from whatwhere.lazy import cached_property
from whatwhere.recognition.grade import Grade


@dataclass(frozen=True)
class Outcome:
    """What became of one picture given to `Catalog.add`.

    `image` is its path, or else says what it was. `status` is "added", "unchanged" or "refused".
    """

    image: str
    label: str
    status: Literal["added", "unchanged", "refused"]
    error: WhatwhereError | None = None
    _grader: Callable[[], Grade] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def grade(self) -> Grade | None:
        """The grade of a picture that was added. Unless `add` was told to grade, it is worked out when read."""
        return None if self._grader is None else self._grader()

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        if self.error is not None:
            return {"image": self.image, "error": str(self.error)}
        return {"image": self.image, "label": self.label, "status": self.status}


@dataclass(frozen=True, repr=False)
class AddReport:
    """The `outcomes` of `Catalog.add`, one for each picture, in the order given."""

    outcomes: list[Outcome]

    @property
    def added(self) -> list[str]:
        """The label of each picture that was added."""
        return [outcome.label for outcome in self.outcomes if outcome.status == "added"]

    @property
    def unchanged(self) -> list[str]:
        """The label of each picture that was already there."""
        return [outcome.label for outcome in self.outcomes if outcome.status == "unchanged"]

    @property
    def refused(self) -> list[Outcome]:
        """The other pictures, each with its `image` and `error`."""
        return [outcome for outcome in self.outcomes if outcome.status == "refused"]

    def __repr__(self) -> str:
        added, unchanged, refused = len(self.added), len(self.unchanged), len(self.refused)
        return f"AddReport({added} added, {unchanged} unchanged, {refused} refused)"


@dataclass(frozen=True)
class CatalogObject:
    """One line of a catalog's listing. `views` is how many pictures the object has."""

    label: str
    views: int
    metadata: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"label": self.label, "views": self.views, "metadata": self.metadata}


@dataclass(frozen=True)
class CheckReport:
    """What `Catalog.check` found.

    Attributes
    ----------
    problems : list of str
        What is damaged now, a line each, with the remedy.
    damaged_labels : list of str
        The objects that have lost a picture.
    repaired : list of str
        What was damaged, and has been rebuilt.
    """

    problems: list[str]
    damaged_labels: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether nothing is damaged."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"ok": self.ok, **vars(self)}
