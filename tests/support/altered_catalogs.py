"""Seeded damage to a copy of the stored catalog, and everything that is then done with it."""

import json
import shutil
import sqlite3
import warnings
import zlib
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from altered_models import ODD_ARRAYS
from catalogs import cover, smooth
from silhouettes import blob, drawn, posed

import whatwhere as ww
from whatwhere.storage import decode_arrays, encode_arrays

FIXTURES = Path(__file__).parents[1] / "catalog/fixtures"
ODD_CELLS = [None, -1, 0, 1, 2, 5, 8, 2**31, 2**32, 2**63 - 1, 0.5, "", "x", "segment", "[]", b"", b"\xff"]


def execute(path, statement, *values):
    with closing(sqlite3.connect(path / "manifest.sqlite")) as manifest, manifest:
        return manifest.execute(statement, values).fetchall()


def tables_of(path):
    return [name for (name,) in execute(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]


def pick(random, items):
    return items[random.integers(len(items))]


def alter_bytes(path, random):
    file = pick(random, [*sorted(path.iterdir()), *[path / "manifest.sqlite"] * 12])
    content = np.frombuffer(file.read_bytes(), np.uint8).copy()
    used = np.flatnonzero(content[: pick(random, [300, 4096, None, None])])
    at, kind = pick(random, used), random.integers(8)
    if kind == 0:
        content = content[: pick(random, [0, at])]
    elif kind == 1:
        content[at : at + 512] = pick(random, [0, 255])
    else:
        content[random.choice(used, kind - 1)] ^= 1 << int(random.integers(8))
    file.write_bytes(content.tobytes())


def alter_row(path, random):
    table = pick(random, [*tables_of(path), "views", "files"])
    columns = [row[1] for row in execute(path, f"PRAGMA table_info({table})")]
    column, key = pick(random, columns), pick(random, execute(path, f"SELECT {columns[0]} FROM {table}"))
    change, values = f"UPDATE {table} SET {column} = ?", [pick(random, ODD_CELLS)]
    if random.random() < 0.5:
        change, values = pick(random, [change.replace("?", f"{column} {by}") for by in ("+ 1", "- 1")]), []
    if random.random() < 0.1:
        change, values = f"DELETE FROM {table}", []
    with suppress(sqlite3.IntegrityError):
        execute(path, f"{change} WHERE {columns[0]} = ?", *values, *key)


def alter_schema(path, random):
    kind, name = pick(random, execute(path, "SELECT type, name FROM sqlite_master"))
    changes = [f"DROP {kind} {name}", f"PRAGMA user_version = {random.integers(-1, 4)}"]
    changes += [f"ALTER TABLE {name} ADD more"] * (kind == "table")
    execute(path, pick(random, changes))


def alter_array(path, random):
    """With its checksum repaired, as a faulty writer would leave it."""
    file = pick(random, sorted(set(path.glob("0*")) - set(path.glob("*.pictures"))))
    arrays = decode_arrays(file.read_bytes())
    array = arrays[name := pick(random, list(arrays))].copy()
    if random.random() < 0.3:
        array = pick(random, ODD_ARRAYS)(array)
    else:
        limits, places = np.iinfo(array.dtype), random.random(array.shape) < pick(random, [0.02, 0.3, 1])
        least, most = pick(
            random, [(limits.min, limits.max), (0, 12), (0, min(int(array.max()) + 2, limits.max, 9999))]
        )
        array[places] = random.integers(least, most, places.sum(), array.dtype, endpoint=True)
    file.write_bytes(content := b"".join(encode_arrays(arrays | {name: array})))
    for table in {"files", "draft"}.intersection(tables_of(path)):
        statement = f"UPDATE {table} SET size = ?, checksum = ? WHERE number = ?"
        execute(path, statement, len(content), zlib.crc32(content), int(file.stem))


ALTERATIONS = [alter_bytes, alter_row, alter_schema, alter_array]


def copy_to(path, version=2):
    shutil.rmtree(path, ignore_errors=True)
    return shutil.copytree(FIXTURES / f"format-{version}.ww", path)


def with_every_optional_table(path):
    """The stored catalog, grown until it has a stored outline and a vocabulary in training."""
    with ww.Catalog(copy_to(path)) as catalog:
        catalog.add(drawn(posed(blob(2))), label="shape")
        for seed in range(10, 60):
            catalog.add(cover(seed), label=str(seed))
            if any(path.glob("*.branches")):
                break
    assert {"draft", "outlines", "origins"} <= set(tables_of(path))
    return path


def use(path):
    """Each step goes on whatever became of the others. Returns how many of them were refused."""
    shutil.rmtree(exported := path.with_name("exported"), ignore_errors=True)
    steps = [
        lambda catalog: (len(catalog), catalog.labels, catalog.objects(), catalog.picture("Käse", 1)),
        lambda catalog: json.dumps([each.to_json() for each in catalog.find(cover(1))], allow_nan=False),
        lambda catalog: json.dumps([hit.score for hit in catalog.search(cover(5))], allow_nan=False),
        lambda catalog: json.dumps([each.to_json() for each in catalog.find(smooth(1))], allow_nan=False),
        lambda catalog: (catalog.objects(query="kase"), catalog.labels_where({"price": 3.5})),
        lambda catalog: catalog.check(),
        lambda catalog: catalog.export(exported),
        lambda catalog: catalog.add(cover(7), label="07"),
        lambda catalog: catalog.remove("02"),
        lambda catalog: catalog.rename("00", "tea"),
        lambda catalog: catalog.merge("03", into="Käse"),
        lambda catalog: catalog.replace("Käse", cover(8), view=1),
        lambda catalog: catalog.update_metadata("Käse", {"aisle": 4}, unset=["price"]),
        lambda catalog: catalog.restore(catalog.remove("Käse", view=0)),
        lambda catalog: catalog.sync(exported / "products.csv", remove=True),
        lambda catalog: catalog.compact(),
        lambda catalog: catalog.check(repair=True),
    ]
    try:
        catalog, refused = ww.Catalog(path), 0
    except ww.WhatwhereError:
        return len(steps)
    with catalog, warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ww.WhatwhereWarning)
        for step in steps:
            try:
                step(catalog)
            except ww.WhatwhereError:
                refused += 1
    return refused
