"""What edits, listings and filters cost among 100,000 pictures, beside their cost among 1,000."""

import hashlib
import io
import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.rows import Row, Setup
from harness.timing import in_turns
from PIL import Image

import whatwhere as ww
from whatwhere.catalog.ingest.index import write_segment
from whatwhere.catalog.store.origins import Origin, write_origins
from whatwhere.catalog.store.packs import write_pictures
from whatwhere.catalog.store.records import batched, read_arrays, vocabulary_file
from whatwhere.catalog.store.transaction import write_transaction
from whatwhere.recognition.reference import StoredPicture
from whatwhere.words import Segment, Vocabulary

SMALL, COVERS, REPEATS = 1000, 8, 9


def rows(setup: Setup) -> Iterator[Row]:
    large = 3000 if setup.quick else 100_000
    logging.getLogger("whatwhere").setLevel(logging.ERROR)  # Each merge tells of the metadata that gave way.
    covers = setup.pictures("dvds/objects")
    with tempfile.TemporaryDirectory(dir=setup.work) as folder:
        catalogs = [_padded(Path(folder, f"{size}.ww"), covers[:COVERS], size) for size in (large, SMALL)]

        def race(name: str, job: Callable[[ww.Catalog, int], object]) -> Row:
            jobs = [lambda turn, catalog=catalog: job(catalog, turn) for catalog in catalogs]
            runs = in_turns(jobs, range(1, REPEATS + 1), warm_up=[0])
            return Row(f"Among {large:,}: {name}", *(run.median for run in runs), f"among {SMALL:,}", "ms")

        def first(name: str, job: Callable[[ww.Catalog], object]) -> Row:
            times = []
            for catalog in catalogs:
                start = time.perf_counter()
                job(ww.Catalog(catalog.path))
                times.append(1000 * (time.perf_counter() - start))
            return Row(f"Among {large:,}: {name}", *times, f"among {SMALL:,}", "ms")

        for catalog in catalogs:
            (files := catalog.path.with_suffix("")).mkdir()
            for at in range(len(catalog) - COVERS):
                (files / f"item {at}.jpg").write_text(f"item {at}")
        yield first("a sync of tiny unchanged files", lambda shop: shop.sync(shop.path.with_suffix("")))
        yield race("update_metadata", lambda shop, at: shop.update_metadata(f"item {at}", {"price": at}))
        yield race("rename", lambda shop, at: shop.rename(f"item {at}", f"new {at}"))
        yield race("merge", lambda shop, at: shop.merge(f"item {at + 100}", f"new {at}"))
        yield race("remove a view", lambda shop, at: shop.remove(f"new {at}", view=1))
        yield race("replace", lambda shop, at: shop.replace(f"new {at}", covers[10 + at]))
        yield race("add", lambda shop, at: shop.add(covers[20 + at], label=f"Käse {at}"))
        yield race("remove and restore", lambda shop, at: shop.restore(shop.remove(f"new {at}")))
        yield first("the first text query", lambda shop: shop.objects(query="green 12", limit=50))
        yield race("a later text query", lambda shop, at: shop.objects(query=f"green {at}", limit=50))
        yield race(
            "an edit and a text query",
            lambda shop, at: (shop.set_metadata(f"new {at}", {}), shop.objects(query="green", limit=50)),
        )
        yield first("the first labels_where", lambda shop: shop.labels_where({"aisle": 3}))
        yield race("a later labels_where", lambda shop, at: shop.labels_where({"aisle": at}))
        photo, wanted = setup.pictures("dvds/queries")[0], {"aisle": list(range(20))}
        yield race("find", lambda shop, _: shop.find(photo))
        yield race("find with new labels", lambda shop, at: shop.find(photo, labels=f"item {at + 200}"))
        yield first("the first find where half pass", lambda shop: shop.find(photo, where=wanted))
        yield race("a later find where half pass", lambda shop, _: shop.find(photo, where=wanted))


def _padded(path: Path, covers: list[Path], size: int) -> ww.Catalog:
    """A sound catalog of `size` objects. All but the `covers` have a tiny picture and 10 features."""
    catalog = ww.Catalog(path, neural=False)
    catalog.add(covers)
    features, jpeg = catalog.snapshot().reference(0).features[:10], io.BytesIO()
    Image.new("L", (8, 8)).save(jpeg, "JPEG")
    picture, manifest = StoredPicture(jpeg.getvalue(), None, (8, 8)), catalog._manifest
    labels = {view: f"item {view - len(covers)}".encode() for view in range(len(covers), size)}
    with write_transaction(manifest) as change:
        for view, label in labels.items():
            change.put("objects", (label, json.dumps({"name": f"Green tea {view}", "aisle": view % 40})))
        views = ((view, label, hashlib.sha256(label).digest(), picture) for view, label in labels.items())
        write_pictures(change, views)
        write_origins(change, {view: Origin(label + b".jpg", view) for view, label in labels.items()})
        vocabulary = read_arrays(manifest, vocabulary_file(manifest, change.state), Vocabulary)
        for batch in batched(labels, 2**15):
            write_segment(change, Segment.build(vocabulary, ((view, features) for view in batch)))
        change.set(objects=size, views=size, next_view=size, retrain_above=2**62)
    catalog.compact()
    assert catalog.check().ok
    return catalog
