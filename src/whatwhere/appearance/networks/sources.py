"""The files of a pretrained network, in a folder or on the Hugging Face hub.

A network is a `name` and a `revision`: a repository and its commit, or an absolute path and the SHA-256 of
the weights. Nothing is fetched but JSON and safetensors.
"""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from whatwhere.errors import ArgumentError, ModelError, needs_extra

CONFIG, PREPROCESSOR, WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
_PROCESSOR = "processor_config.json"  # A processor of transformers 5 nests the preprocessor in this.


def pinned(name: str | os.PathLike) -> tuple[str, str]:
    """The name and revision that a folder, ``owner/network`` or ``owner/network@revision`` means today."""
    if not isinstance(name, str | os.PathLike) or not name:
        raise ArgumentError(f"a pretrained network needs a name or a folder, got {name!r}")
    folder = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111  Path's own raises for an unknown user.
    if not isinstance(name, str) or os.path.isdir(folder) or name.startswith((".", "~")):  # noqa: PTH112
        name = str(folder)
    if Path(name).is_absolute():
        return name, _digest(_in_folder(name, WEIGHTS))
    repository, _, revision = name.partition("@")
    return repository, _commit(repository, revision or "main")


def folder_of(name: str, revision: str) -> Path:
    """Where all the network's files are, once those not yet on this machine have been downloaded."""
    is_local = Path(name).is_absolute()

    def fetch(file: str) -> Path:
        return _in_folder(name, file) if is_local else _from_hub(name, revision, file)

    folder = fetch(CONFIG).parent
    try:
        config = json.loads((folder / CONFIG).read_bytes())
    except ValueError as error:
        raise ModelError(f"{name}: {CONFIG} is damaged: {error}") from error
    if not is_for_timm(config):
        try:  # A network for text has neither, which is best known before the long download.
            fetch(PREPROCESSOR)
        except ModelError:
            if not _nests_preprocessor(fetch):
                raise
    weights = fetch(WEIGHTS)
    if is_local and _digest(weights) != revision:
        raise ModelError(f"{name}: the weights have changed since this model was made")
    return folder


def is_for_timm(config: Any) -> bool:
    return isinstance(config, dict) and "architecture" in config


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _nests_preprocessor(fetch: Callable[[str], Path]) -> bool:
    try:
        return "image_processor" in json.loads(fetch(_PROCESSOR).read_bytes())
    except (ModelError, ValueError, TypeError):
        return False


def _in_folder(name: str, file: str) -> Path:
    if not os.path.isfile(Path(name, file)):  # noqa: PTH113  Path's own raises for too long a name.
        cause = f"there is no {file} in this folder" if os.path.isdir(name) else "no such folder"  # noqa: PTH112
        raise ModelError(f"{name}: {cause}")
    return Path(name, file)


def _digest(path: Path) -> str:
    try:
        status = path.stat()
        return _digest_as_of(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error


@cache
def _digest_as_of(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _commit(repository: str, revision: str) -> str:
    return _from_hub(repository, revision, CONFIG).parent.name  # The hub's cache has a folder a commit.


def _from_hub(repository: str, revision: str, file: str) -> Path:
    with needs_extra("learned", "a pretrained network"):
        import huggingface_hub as hub
        from huggingface_hub import errors, logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)  # Without a connection, it would report each of its retries.
    try:
        return Path(hub.hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # A broken connection raises whatever the hub's HTTP client does.
        match error:
            case errors.GatedRepoError():
                cause = "this network is gated: accept its terms on the hub, and run hf auth login"
            case errors.HFValidationError() | errors.RepositoryNotFoundError():
                cause = "this is no folder, and no network on the hub, such as facebook/dinov2-small"
            case errors.RevisionNotFoundError():
                cause = f"the hub has no revision {revision} of this network"
            case errors.RemoteEntryNotFoundError():
                cause = f"this network has no {file}, so it cannot be used"
            case errors.LocalEntryNotFoundError():
                cause = f"cannot get {file} from the hub: check the name and the connection, or give a folder"
            case _:
                cause = f"cannot download {file}: {first_line(error)}"
        raise ModelError(f"{repository}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
