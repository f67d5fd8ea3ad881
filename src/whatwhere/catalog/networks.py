"""Whether a catalog uses the networks: what the caller asked, what is stored, and what this machine has."""

import shlex

from whatwhere import neural
from whatwhere.catalog.store.backends import FolderStore
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.errors import CatalogError, WeightsError
from whatwhere.neural.choice import choose_networks


def uses_networks(manifest: Manifest, choice: bool | None) -> bool:
    """Whether queries use stored embeddings. Raises if they are asked for and a stored catalog has none."""
    is_stored = manifest.embedding_version() is not None
    if choice and not is_stored and not is_new(manifest):
        raise CatalogError(
            f"{manifest.store.name}: this catalog was built without the networks: turn it over with "
            f"{_reindex_command(manifest, '--neural')}, or `Catalog(path).reindex(neural=True)`"
        )
    return is_stored and choice is not False


def embeds_new_views(manifest: Manifest, choice: bool | None) -> bool:
    """Whether new views get embeddings. If so, the weights are there when this returns."""
    if is_new(manifest):
        is_kept = isinstance(manifest.store, FolderStore)
        until = f", until {_reindex_command(manifest, '--neural')}" * is_kept
        return choose_networks(choice, f"keypoints and outlines only{until}")
    if is_neural := uses_networks(manifest, choice):
        require_weights(manifest)
    return is_neural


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
        f"{manifest.store.name}: this catalog was built with the networks, so its index needs them: "
        f"leave out --no-neural or neural=False, or first run {_reindex_command(manifest, '--no-neural')}"
    )


def is_new(manifest: Manifest) -> bool:
    """Whether it has never held a picture. The first one decides whether it has embeddings."""
    return manifest.state().next_view == 0


def _reindex_command(manifest: Manifest, option: str) -> str:
    """One that can be pasted into a shell."""
    path = shlex.quote(manifest.store.name) if isinstance(manifest.store, FolderStore) else "CATALOG"
    return f"`whatwhere reindex {option} {path}`"
