"""Darknet's ``obj.data``: lines of ``key = value`` that name the lists of pictures and of classes."""

from pathlib import Path

DARKNET_SUFFIX = ".data"
MAX_DATA_FILE_BYTES = 2**16  # A larger file with this suffix holds something else, such as weights.

_KEYS = {"train": "train", "valid": "val", "test": "test", "names": "names_file"}


def read_data_file(path: Path) -> dict[str, str]:
    """The paths under the keys that ``data.yaml`` uses, or nothing if this is some other file."""
    if path.stat().st_size > MAX_DATA_FILE_BYTES:
        return {}
    pairs = (line.partition("=") for line in path.read_text("utf-8-sig", "replace").splitlines())
    return {_KEYS[key.strip()]: value.strip(' \t"') for key, _, value in pairs if key.strip() in _KEYS}
