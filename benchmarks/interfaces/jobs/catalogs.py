"""Keeping a catalog."""

import json
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from harness.rows import Setup
from PIL import Image
from recognition.opencv_pipeline import Pipeline

import whatwhere as ww
from interfaces.jobs import Case, Peer, Route
from interfaces.jobs.inputs import decoding, erase, kept, scratch

COUNTS = 5, 12, 120
_COLLECTED = "books/objects", "paintings/objects", "landmarks", "museum/objects"
_COPIES = slice(2, None, 10)  # These pictures of a collection are small copies of the one before.
PIPELINE = "OpenCV pipeline"
pipeline = cache(Pipeline)  # `search` asks the last one that `add` made.


def add(setup: Setup, size: int) -> Case:
    """HTTP takes a picture a request."""
    files, path = collection(setup, size), scratch(setup, "new.ww")

    def by_opencv() -> Pipeline:
        pipeline.cache_clear()
        return pipeline(files)

    return Case(
        f"{len(files)} pictures",
        _on_catalog(path, lambda new: [each.to_json() for each in new.add(files[0].parent).outcomes]),
        ["add", path, files[0].parent],
        lambda answer: [line["status"] for line in answer] == ["added"] * len(files),
        Peer(PIPELINE, by_opencv),
        Route(path, lambda service: [upload(service, "/objects", each, label=each.stem) for each in files]),
        partial(erase, path),
    )


def remove(setup: Setup, size: int) -> Case:
    stored, path, label = stored_collection(setup, size), scratch(setup, "copy.ww"), "000"
    return Case(
        f"1 of {COUNTS[size]} pictures",
        _on_catalog(path, lambda catalog: [{"status": catalog.remove(label)}]),
        ["remove", path, label],
        _on_catalog(path, lambda catalog, _: len(catalog) == COUNTS[size] - 1 and label not in catalog),
        _reading(stored, "*.sqlite"),
        Route(path, lambda service: [json.loads(service.ask("DELETE", "/object", label=label))]),
        partial(_copy, stored, path),
    )


def rename(setup: Setup, size: int) -> Case:
    stored, path = stored_collection(setup, size), scratch(setup, "copy.ww")
    return Case(
        f"1 of {COUNTS[size]} pictures",
        _on_catalog(path, lambda catalog: [{"status": catalog.rename("000", "new")}]),
        ["edit", path, "000", "--rename", "new"],
        _on_catalog(path, lambda catalog, _: "new" in catalog and "000" not in catalog),
        _reading(stored, "*.sqlite"),
        Route(path, lambda service: [json.loads(service.ask("POST", "/object/rename?label=000", to="new"))]),
        partial(_copy, stored, path),
    )


def sync(setup: Setup, size: int) -> Case:
    files, stored, path = collection(setup, size), stored_collection(setup, size), scratch(setup, "copy.ww")

    def reset() -> None:
        _copy(stored, path)
        with ww.Catalog(path) as catalog:
            catalog.remove("000")

    return Case(
        f"{len(files)} pictures, 1 new",
        _on_catalog(path, lambda catalog: [{"report": catalog.sync(files[0].parent)}]),
        ["sync", path, files[0].parent],
        _on_catalog(path, lambda catalog, _: catalog.labels == [file.stem for file in files]),
        decoding(files),
        reset=reset,
    )


def list_objects(setup: Setup, size: int) -> Case:
    files, stored = collection(setup, size), stored_collection(setup, size)
    return Case(
        f"{len(files)} pictures",
        _on_catalog(stored, lambda catalog: [each.to_json() for each in catalog.objects()]),
        ["list", stored],
        lambda answer: [line["label"] for line in answer] == [file.stem for file in files],
        _reading(stored, "*.sqlite"),
        Route(
            stored, lambda service: json.loads(service.ask("GET", "/objects", limit=len(files)))["objects"]
        ),
    )


def check(setup: Setup, size: int) -> Case:
    stored = stored_collection(setup, size)
    return Case(
        f"{COUNTS[size]} pictures",
        _on_catalog(stored, lambda catalog: [catalog.check().to_json()]),
        ["check", stored],
        lambda answer: answer[0]["ok"],
        _reading(stored, "*"),
    )


def compact(setup: Setup, size: int) -> Case:
    stored, path = stored_collection(setup, size), scratch(setup, "copy.ww")

    def reset() -> None:
        _copy(stored, path)
        with ww.Catalog(path) as catalog:
            catalog.remove("000")

    return Case(
        f"{COUNTS[size]} pictures, 1 removed",
        _on_catalog(path, lambda catalog: [{"objects": catalog.compact()}]),
        ["compact", path],
        _on_catalog(path, lambda catalog, _: catalog.check().ok and _bytes_in(path) < _bytes_in(stored)),
        Peer("copying", partial(_copy, stored, scratch(setup, "floor.ww")), True),
        reset=reset,
    )


def duplicates(setup: Setup, size: int) -> Case:
    files, stored = collection(setup, size), stored_collection(setup, size)
    copies = [[files[at - 1].stem, files[at].stem] for at in range(len(files))[_COPIES]]
    return Case(
        f"{len(files)} pictures",
        _on_catalog(stored, lambda catalog: [{"labels": labels} for labels in catalog.duplicates()]),
        ["duplicates", stored],
        lambda answer: (
            sum(line["labels"] in copies for line in answer) >= 0.9 * max(len(copies), len(answer))
        ),
        decoding(files),
    )


def collection(setup: Setup, size: int) -> tuple[Path, ...]:
    """A folder's pictures of up to 640 pixels: covers, paintings and streets."""

    def make(folder: Path) -> None:
        sources = np.random.default_rng(1).permutation([f for n in _COLLECTED for f in setup.pictures(n)])
        files = [folder / f"{number:03}.jpg" for number in range(COUNTS[size])]
        for source, file in zip(sources, files, strict=False):
            shutil.copyfile(source, file)
        for at in range(len(files))[_COPIES]:
            Image.open(files[at - 1]).reduce(2).save(files[at])

    return tuple(sorted(kept(setup, f"collection-{COUNTS[size]}", make).iterdir()))


def stored_collection(setup: Setup, size: int) -> Path:
    return catalog_of(setup, f"collection-{COUNTS[size]}.ww", collection(setup, size))


def catalog_of(setup: Setup, name: str, files: tuple[Path, ...]) -> Path:
    return kept(setup, name, lambda path: _on_catalog(path, lambda new: new.add(list(files)))())


def _on_catalog(path: Path, function: Callable) -> Callable:
    """`function`, with the catalog opened anew as its first argument."""

    def call(*arguments: object) -> object:
        with ww.Catalog(path) as catalog:
            return function(catalog, *arguments)

    return call


def upload(service: object, route: str, file: Path, **fields: str) -> dict:
    return json.loads(service.ask("POST", route, image=(file.name, file.read_bytes()), **fields))


def _copy(stored: Path, path: Path) -> None:
    erase(path)
    shutil.copytree(stored, path)


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def _reading(folder: Path, pattern: str) -> Peer:
    return Peer("reading", lambda: sum(len(file.read_bytes()) for file in folder.glob(pattern)), True)


JOBS = {
    "add": add,
    "remove": remove,
    "rename": rename,
    "sync": sync,
    "list": list_objects,
    "check": check,
    "compact": compact,
    "duplicates": duplicates,
}
