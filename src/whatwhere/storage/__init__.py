"""Durable files, arrays in them, and saved models."""

from whatwhere.storage.arrays import decode_arrays, encode_arrays
from whatwhere.storage.atomic import (
    UNFINISHED_SUFFIX,
    Bytes,
    make_folder,
    map_file,
    map_scratch,
    sync_folder,
    whole_file,
    write_atomically,
)

__all__ = [
    "UNFINISHED_SUFFIX",
    "Bytes",
    "decode_arrays",
    "encode_arrays",
    "make_folder",
    "map_file",
    "map_scratch",
    "sync_folder",
    "whole_file",
    "write_atomically",
]
