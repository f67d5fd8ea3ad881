"""Adding and ranking `ukbench`, from files, beside COLMAP's vocabulary tree."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness.rows import Row, Setup
from harness.timing import in_turns

from recognition import colmap_tree, ukbench
from recognition.ukbench import GROUP, first_four

PEER = "pycolmap"
_VERIFIED = 20


def rows(setup: Setup) -> Iterator[Row]:
    files = ukbench.pictures(setup)
    if not (tree := setup.work / f"colmap-tree-{len(files)}.bin").exists():
        colmap_tree.train(files, tree)
    with tempfile.TemporaryDirectory(dir=setup.work) as folder:
        adders = [
            lambda files: ukbench.catalog_of(files, Path(tempfile.mkdtemp(dir=folder))),
            lambda files: colmap_tree.Collection(files, tree, Path(tempfile.mkdtemp(dir=folder))),
        ]
        ours, peer = in_turns(adders, [files], warm_up=[files[: 2 * GROUP]])
        yield Row("Adding: time a picture", ours.mean / len(files), peer.mean / len(files), PEER, "ms", "5x")
        (catalog,), (collection,) = ours.answers, peer.answers

        postings = sum(file.stat().st_size for file in catalog.path.glob("*.segment"))
        entries = collection.index_file.stat().st_size - tree.stat().st_size
        yield Row(
            "Index a `ukbench` picture", postings / len(files) / 1000, entries / len(files) / 1000, PEER, "KB"
        )

        ours, peer = in_turns(
            [partial(first_four, catalog), partial(collection.query, top=GROUP)], files[::5]
        )
        yield Row("Ranking: time a photo", ours.mean, peer.mean, PEER, "ms", "5x")

        our_score = ukbench.score(files, [first_four(catalog, file) for file in files])
        for name, verified in (PEER, 0), (f"{PEER}, verifying {_VERIFIED}", _VERIFIED):
            rankings = collection.rankings(GROUP, verified)
            peer_score = ukbench.score(files, [rankings[file.stem] for file in files])
            yield Row("Ranking: right among the first four", our_score, peer_score, name, target="no worse")
