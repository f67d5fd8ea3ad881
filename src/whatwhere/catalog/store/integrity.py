"""Reading all of a catalog to find damage, and rebuilding what can be derived from the pictures."""

from contextlib import nullcontext

import numpy as np

from whatwhere.catalog.ingest.index import MAX_VIEWS_WITHOUT_INDEX, rebuild
from whatwhere.catalog.reports import CheckReport
from whatwhere.catalog.store.compaction import compact_if_due
from whatwhere.catalog.store.manifest import SCHEMA, Manifest, to_label, to_metadata
from whatwhere.catalog.store.records import files, index_mismatch, read_arrays, read_picture, views
from whatwhere.catalog.store.transaction import write_transaction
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
            picture_problems, labels = _check_pictures(manifest)
            index_problems = _check_index(manifest)
    except CatalogError as error:
        return CheckReport([str(error)])
    except OSError as error:
        raise CatalogError(f"{store.name}: cannot lock the catalog: {error.strerror}") from error
    if repair and index_problems and not picture_problems:
        with write_transaction(manifest) as change:
            rebuild(change, {}, None)
        compact_if_due(manifest)
        return CheckReport([], repaired=index_problems)
    return CheckReport(picture_problems + index_problems, labels)


def _check_manifest(manifest: Manifest) -> None:
    state = manifest.state()
    if (verdict := manifest.column("PRAGMA integrity_check(1)")[0]) != "ok":
        raise manifest.corruption(verdict)
    counts = manifest.rows(
        "SELECT count(*), count(DISTINCT label), count(objects.label), (SELECT count(*) FROM objects)"
        " FROM views LEFT JOIN objects USING (label) WHERE removed_in IS NULL"
    )
    if counts != [(state.views, state.objects, state.views, state.objects)]:
        raise manifest.corruption("its counts of objects and views disagree")
    if manifest.rows(
        "SELECT pack FROM views WHERE removed_in IS NULL AND pack NOT IN (SELECT number FROM files)"
    ):
        raise manifest.corruption("it does not list all its files")
    for label, metadata in manifest.rows("SELECT * FROM objects"):
        to_label(label)
        to_metadata(metadata)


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

    state = manifest.state()
    has_index = state.retrain_above > 0
    ids = manifest.column("SELECT id FROM views ORDER BY id") if has_index else []
    is_complete = len(vocabularies) == has_index and (has_index or state.views <= MAX_VIEWS_WITHOUT_INDEX)
    if not problems and not (is_complete and np.array_equal(np.concatenate(indexed), ids)):
        problems.append(str(index_mismatch(manifest)))
    return problems
