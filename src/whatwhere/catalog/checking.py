"""Reading all of a catalog to find damage, and rebuilding what can be derived from the pictures."""

from contextlib import nullcontext

import numpy as np

from whatwhere.catalog.indexing import MOST_WITHOUT_INDEX, rebuild
from whatwhere.catalog.manifest import SCHEMA, Manifest, to_label
from whatwhere.catalog.merging import tidy
from whatwhere.catalog.records import REBUILD, files, read_arrays, read_picture, views
from whatwhere.catalog.reports import CheckReport
from whatwhere.catalog.stores import MANIFEST
from whatwhere.catalog.writing import changing
from whatwhere.errors import CatalogError
from whatwhere.words import Segment, Vocabulary


def check(manifest: Manifest, repair: bool) -> CheckReport:
    store = manifest.store
    if store.path is not None and store.identity() is None:
        raise CatalogError(f"{store.name}: there is no catalog here")
    try:
        # Writers wait, as they would delete the files that are being read.
        with store.lock(SCHEMA) if store.is_writable() else nullcontext():
            _check_manifest(manifest)
            lost, labels = _check_pictures(manifest)
            derived = _check_index(manifest)
    except CatalogError as error:
        return CheckReport([str(error)])
    except OSError as error:
        raise CatalogError(f"{store.name}: cannot lock the catalog: {error.strerror}") from error
    if repair and derived and not lost:
        with changing(manifest) as change:
            rebuild(change, {}, None)
        tidy(manifest)
        return CheckReport([], repaired=derived)
    return CheckReport(lost + derived, labels)


def _check_manifest(manifest: Manifest) -> None:
    state = manifest.state()
    if (verdict := manifest.column("PRAGMA integrity_check(1)")[0]) != "ok":
        raise manifest.damage(MANIFEST, f"is damaged ({' '.join(verdict.split())})")
    counts = manifest.rows(
        "SELECT count(*), count(DISTINCT label), count(objects.label), (SELECT count(*) FROM objects)"
        " FROM views LEFT JOIN objects USING (label) WHERE removed_in IS NULL"
    )
    if counts != [(state.views, state.objects, state.views, state.objects)]:
        raise manifest.damage(MANIFEST, "is damaged (its counts of objects and views disagree)")


def _check_pictures(manifest: Manifest) -> tuple[list[str], list[str]]:
    """The problems, and the labels that they concern."""
    problems, labels = set(), set()
    for view in views(manifest, "removed_in IS NULL"):
        try:
            read_picture(manifest, view)
        except CatalogError as error:
            problems.add(str(error))
            labels.add(to_label(view.label))
    return sorted(problems), sorted(labels)


def _check_index(manifest: Manifest) -> list[str]:
    problems, indexed = [], [np.empty(0, np.uint32)]
    vocabularies = files(manifest, "vocabulary")
    for file in *vocabularies, *files(manifest, "segment"):
        try:
            if file.kind == "vocabulary":
                read_arrays(manifest, file, Vocabulary, verify=True)
            else:
                indexed.append(read_arrays(manifest, file, Segment, verify=True).documents.copy())
        except CatalogError as error:
            problems.append(str(error))

    needs_index = vocabularies or manifest.state().views > MOST_WITHOUT_INDEX
    ids = manifest.column("SELECT id FROM views ORDER BY id") if needs_index else []
    if not problems and not np.array_equal(np.concatenate(indexed), ids):
        problems.append(str(manifest.damage("the index", "does not match the views", REBUILD)))
    return problems
