"""Whether a catalog uses the networks: what the caller asked, what is stored, and what this machine has."""

import logging
from functools import cache

from whatwhere import neural
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.errors import ArgumentError, CatalogError, WeightsError


def check_choice(choice: object) -> bool | None:
    if choice not in (None, True, False):
        raise ArgumentError(f"neural must be True, False or None, got {choice!r}")
    return None if choice is None else bool(choice)


def uses_networks(manifest: Manifest, choice: bool | None) -> bool:
    """Whether queries use stored embeddings. Raises if they are asked for and a stored catalog has none."""
    is_stored = manifest.embedding_version() is not None
    if choice and not is_stored and not is_new(manifest):
        raise CatalogError(
            f"{manifest.store.name}: this catalog was built without the networks: turn it over with "
            "`whatwhere reindex --neural`, or `Catalog(path).reindex(neural=True)`"
        )
    return is_stored and choice is not False


def embeds_new_views(manifest: Manifest, choice: bool | None) -> bool:
    """Whether new views get embeddings. If so, the weights are there when this returns."""
    if not is_new(manifest):
        if uses_networks(manifest, choice):
            require_weights(manifest)
            return True
        return False
    if not (neural.is_enabled() if choice is None else choice):
        return False
    try:
        neural.ensure_weights()
    except WeightsError as error:
        if choice:
            raise
        _say_once(f"Going on with keypoints and outlines only: {error}")
        return False
    return True


def require_weights(manifest: Manifest) -> None:
    """For a catalog that was built with the networks. It imports nothing if the weights are there."""
    try:
        neural.ensure_weights()
    except WeightsError as error:
        raise WeightsError(
            f"{manifest.store.name}: this catalog was built with the networks, but {error}. To query it by "
            "keypoints and outlines only, pass --no-neural or neural=False"
        ) from error


def refusal_without_networks(manifest: Manifest) -> CatalogError:
    return CatalogError(
        f"{manifest.store.name}: this catalog was built with the networks, so a new picture needs them too: "
        "leave out --no-neural or neural=False, or first run `whatwhere reindex --no-neural`"
    )


def is_new(manifest: Manifest) -> bool:
    """Whether it has never held a picture. The first one decides whether it has embeddings."""
    return manifest.state().next_view == 0


@cache
def _say_once(message: str) -> None:
    logging.getLogger("whatwhere").warning("%s", message)
