"""The latest removals, which the service keeps so that clients can undo them."""

import json
from secrets import token_urlsafe
from typing import NamedTuple

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.reports import Removal
from whatwhere.server.answers import Refusal

MAX_REMOVALS = 100
MAX_BYTES = 64_000_000


class _Kept(NamedTuple):
    catalog: Catalog
    removal: Removal
    size: int


class UndoLog:
    """Forgets the oldest removals first. Only the writer's thread uses it, so it needs no lock."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}

    def keep(self, catalog: Catalog, removal: Removal) -> str | None:
        """The token that `get` takes. None if the removal is too large, or its pictures were damaged."""
        pictures = sum(len(view.picture.jpeg) + len(view.picture.mask or b"") for view in removal.views)
        if not removal.views or (size := pictures + len(json.dumps(removal.metadata))) > MAX_BYTES:
            return None
        self._kept[token := token_urlsafe(16)] = _Kept(catalog, removal, size)
        while len(self._kept) > MAX_REMOVALS or sum(each.size for each in self._kept.values()) > MAX_BYTES:
            self.forget(next(iter(self._kept)))
        return token

    def get(self, catalog: Catalog, token: str) -> Removal:
        if (kept := self._kept.get(token)) is None or kept.catalog is not catalog:
            raise Refusal(404, "this removal is undone already, or is too old to undo")
        return kept.removal

    def forget(self, token: str) -> None:
        del self._kept[token]
