"""What a catalog's `add`, `sync`, `remove`, `objects` and `check` return."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from whatwhere.errors import WhatwhereError
from whatwhere.lazy import cached_property
from whatwhere.recognition.grade import Grade
from whatwhere.recognition.reference import StoredPicture


@dataclass(frozen=True)
class Outcome:
    """What became of one picture given to `Catalog.add`.

    `image` is its path, or else says what it was. `status` is "added", "unchanged", "refused", or
    "updated" if the picture was there and its object's metadata has changed.
    """

    image: str
    label: str
    status: Literal["added", "updated", "unchanged", "refused"]
    error: WhatwhereError | None = None
    _grader: Callable[[], Grade] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def grade(self) -> Grade | None:
        """The added picture's grade. Unless `add` was told to grade, it is worked out when read."""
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
    def updated(self) -> list[str]:
        """The label of each picture that was already there, and came with new metadata."""
        return [outcome.label for outcome in self.outcomes if outcome.status == "updated"]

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
        updated = f"{len(self.updated)} updated, " if self.updated else ""
        return f"AddReport({added} added, {updated}{unchanged} unchanged, {refused} refused)"


@dataclass(frozen=True)
class SyncChange:
    """One difference that `Catalog.sync` found.

    Attributes
    ----------
    status : str
        A picture is "added", "replaced", "refused" with its `error`, or "moved" from the object `was`. An
        object is "renamed" from `was`, or has its metadata "updated". What the source lacks is "missing", or
        "removed" if that was asked for.
    image : str or None
        The path of a picture that is added, replaced or refused.
    view : int or None
        The view that is missing or removed, as numbered before the sync. None stands for the whole object.
    """

    status: Literal["added", "replaced", "refused", "moved", "renamed", "updated", "missing", "removed"]
    label: str
    image: str | None = None
    was: str | None = None
    view: int | None = None
    error: WhatwhereError | None = None

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        known = {name: value for name, value in vars(self).items() if value is not None}
        return known | ({} if self.error is None else {"error": str(self.error)})


@dataclass(frozen=True, repr=False)
class SyncReport:
    """The `changes` that `Catalog.sync` made or would make, and how many pictures were `unchanged`."""

    changes: list[SyncChange]
    unchanged: int

    def labels(self, status: str) -> list[str]:
        """The label of each change with this status."""
        return [change.label for change in self.changes if change.status == status]

    @property
    def summary(self) -> str:
        """Such as "2 added, 1 missing, 40 unchanged"."""
        counts = Counter[str](change.status for change in self.changes)
        return ", ".join(
            f"{count} {status}" for status, count in [*counts.items(), ("unchanged", self.unchanged)]
        )

    def __repr__(self) -> str:
        return f"SyncReport({self.summary})"


class RemovedView(NamedTuple):
    """All that a catalog had stored of a view."""

    picture: StoredPicture
    digest: bytes
    is_textureless: bool
    file: bytes
    position: int


@dataclass(frozen=True)
class Removal:
    """What `Catalog.remove` took out, held in memory so that `Catalog.restore` can put it back."""

    label: str
    metadata: dict[str, Any]
    views: list[RemovedView] = field(repr=False)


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
