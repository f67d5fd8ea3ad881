"""Which weights the networks need, where they are kept, and when they are downloaded."""

import hashlib
import logging
import os
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whatwhere.errors import ArgumentError, WeightsError
from whatwhere.simd.cache import cache_folders, locked


class Checkpoint(NamedTuple):
    """A repository's ``model.safetensors`` at one commit."""

    repository: str
    revision: str
    sha256: str
    size: int  # in bytes

    @property
    def file_name(self) -> str:
        return f"{self.repository.partition('/')[2]}-{self.sha256[:8]}.safetensors"


MOBILENET = Checkpoint(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    22_058_321,
)
DINO = Checkpoint(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    88_249_960,
)
CHECKPOINTS = MOBILENET, DINO

_RETRY_SECONDS = 600  # A service that started without a network tries again, but a batch does not.
_REMEDY = "run `whatwhere download DIR` where there is a network, and set WHATWHERE_WEIGHTS=DIR"

_last_failure: tuple[float, str] | None = None  # its time and message

# A fork waits for a download or a graph, since the child would inherit its file lock and never release it.
LOADING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )


def is_enabled() -> bool:
    """Whether new catalogs and models use the networks by default, which ``WHATWHERE_NEURAL=0`` turns off."""
    setting = os.environ.get("WHATWHERE_NEURAL") or "1"
    if setting not in ("0", "1"):
        raise ArgumentError(f"WHATWHERE_NEURAL must be 0 or 1, got {setting!r}")
    return setting == "1"


def has_weights() -> bool:
    """Whether the weights are on this machine. Their checksums are verified only when they are read."""
    return all(map(_find, CHECKPOINTS))


def ensure_weights() -> None:
    """Download the weights unless they are on this machine, or raise a `WeightsError` with the remedy.

    Nothing is downloaded if ``WHATWHERE_WEIGHTS`` names a folder, or under ``WHATWHERE_NEURAL=0``.
    """
    global _last_failure
    require_runtime()
    if has_weights():
        return None
    if folder := os.environ.get("WHATWHERE_WEIGHTS"):
        raise WeightsError(f"WHATWHERE_WEIGHTS: {folder} lacks the networks' weights: {_refill(folder)}")
    if not is_enabled():
        raise WeightsError(
            f"the networks' weights are missing, and WHATWHERE_NEURAL=0 forbids a download: {_REMEDY}"
        )

    for cache in _folders():
        with suppress(OSError):  # If this folder is read-only, the next may serve.
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            with LOADING, locked(cache / "weights.lock"):  # Others wait for the one download.
                if _last_failure and time.monotonic() - _last_failure[0] < _RETRY_SECONDS:
                    raise WeightsError(_last_failure[1])
                try:
                    return _download([wanted for wanted in CHECKPOINTS if not _find(wanted)], cache)
                except WeightsError as error:
                    _last_failure = time.monotonic(), f"{error}: {_REMEDY}"
                    raise WeightsError(_last_failure[1]) from error
    raise WeightsError(f"{_folders()[0]} cannot be written to keep the networks' weights: {_REMEDY}")


def require_runtime() -> None:
    """Raise a `WeightsError` where ONNX Runtime has no wheel, and so was not installed."""
    if not find_spec("onnxruntime"):
        raise WeightsError(
            "the networks need ONNX Runtime, which is not installed: pip install onnx onnxruntime"
        )


def download_weights(folder: str | os.PathLike[str]) -> dict[Path, bool]:
    """Fill a folder for ``WHATWHERE_WEIGHTS``. Returns each file, and whether it had to be downloaded."""
    paths = {checkpoint: Path(folder, checkpoint.file_name) for checkpoint in CHECKPOINTS}
    Path(folder).mkdir(parents=True, exist_ok=True)
    missing = [checkpoint for checkpoint, path in paths.items() if not _is_intact(path, checkpoint)]
    _download(missing, Path(folder))
    return {path: checkpoint in missing for checkpoint, path in paths.items()}


def load_tensors(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """The verified weights by their names. A damaged file in the cache is downloaded again."""
    from safetensors.numpy import load_file

    for _ in range(len(_folders()) + 1):
        ensure_weights()
        if path := _find(checkpoint):
            if _is_intact(path, checkpoint):
                return load_file(path)
            if os.environ.get("WHATWHERE_WEIGHTS"):
                break
            with suppress(OSError):
                path.unlink()
    path = path or _folders()[0] / checkpoint.file_name
    raise WeightsError(f"{path} is damaged or unreadable: {_refill(path.parent)}")


def _refill(folder: str | Path) -> str:
    return f"run `whatwhere download {folder}` where there is a network"


def _folders() -> list[Path]:
    return [Path(folder)] if (folder := os.environ.get("WHATWHERE_WEIGHTS")) else cache_folders()


def _find(checkpoint: Checkpoint) -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            if (path := folder / checkpoint.file_name).stat().st_size == checkpoint.size:
                return path
    return None


def _is_intact(path: Path, checkpoint: Checkpoint) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == checkpoint.sha256
    return False


def _download(checkpoints: list[Checkpoint], folder: Path) -> None:
    if not checkpoints:
        return
    from whatwhere.neural.hub import download, is_offline

    if is_offline():
        raise WeightsError("cannot download the networks' weights (HF_HUB_OFFLINE sets offline mode)")
    logging.getLogger("whatwhere").warning(
        "Downloading the weights of %s (%.0f MB) from the Hugging Face Hub to %s, once.",
        " and ".join(checkpoint.repository for checkpoint in checkpoints),
        sum(checkpoint.size for checkpoint in checkpoints) / 1e6,
        folder,
    )
    for checkpoint in checkpoints:
        download(*checkpoint, folder / checkpoint.file_name)
