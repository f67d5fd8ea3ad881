"""Turning the `labels` and `where` of a query into the views that it may answer with."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from whatwhere.catalog import objects
from whatwhere.catalog.listing import Listing
from whatwhere.catalog.snapshot import Snapshot
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.errors import ArgumentError
from whatwhere.recognition.filters import WantedViews

Labels: TypeAlias = str | Iterable[str]
Where: TypeAlias = Mapping[str, Any]

_MAX_CACHED_FILTERS = 16
_MAX_KEYS_SHOWN = 20


class ObjectFilter(NamedTuple):
    """An object passes if it has one of the `labels`, and the metadata of `where`. None lets all pass."""

    labels: frozenset[str] | None
    where: Where | None

    @classmethod
    def of(cls, labels: Labels | None, where: Where | None) -> "ObjectFilter":
        if where is not None and not isinstance(where, Mapping):
            raise ArgumentError(f"where must be a dictionary such as {{'aisle': 4}}, got {where!r}")
        if labels is None:
            return cls(None, where or None)
        listed = list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
        if wrong := [label for label in listed if not isinstance(label, str)]:
            raise ArgumentError(f"labels must be text, got {wrong[0]!r}")
        return cls(frozenset(listed), where or None)

    def views(
        self, snapshot: Snapshot, manifest: Manifest, listing: Callable[[], Listing]
    ) -> WantedViews | None:
        """The views that pass, or None for all. A snapshot keeps them for the next photo."""
        if self.labels is None and self.where is None:
            return None
        cache, key = snapshot.wanted_views, (self.labels, repr(self.where))
        if (views := cache.get(key)) is None:
            views = WantedViews(snapshot.views_of_all(self._passing(manifest, listing)))
            if len(cache) >= _MAX_CACHED_FILTERS:
                cache.clear()
            cache[key] = views
        return None if len(views) == len(snapshot) else views

    def _passing(self, manifest: Manifest, listing: Callable[[], Listing]) -> set[str]:
        """A mistyped label or key is refused, as it would look like an empty shelf."""
        found = []
        if self.labels is not None:
            stored = {entry.label for entry in objects.find_all(manifest, self.labels)}
            for label in sorted(self.labels - stored):
                if not objects.exists(manifest, resolved := objects.resolve(manifest, label)):
                    raise ArgumentError(f"labels: no object has the label {label!r}")
                stored.add(resolved)
            found.append(stored)
        if self.where is not None:
            found.append(listing().where(self.where))
            if not found[-1] and (unknown := [key for key in self.where if key not in listing().keys]):
                keys = ", ".join(listing().keys[:_MAX_KEYS_SHOWN]) or "none"
                raise ArgumentError(f"where: no object has the key {unknown[0]!r}. The keys are: {keys}")
        return set.intersection(*found)
