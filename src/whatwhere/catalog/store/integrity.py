"""Reading all of a catalog to find damage, and rebuilding what can be derived from the pictures."""

from contextlib import nullcontext

import numpy as np

from whatwhere.catalog import networks
from whatwhere.catalog.ingest import embedding_index
from whatwhere.catalog.ingest.index import MAX_VIEWS_WITHOUT_INDEX, rebuild
from whatwhere.catalog.reports import CheckReport
from whatwhere.catalog.store.compaction import compact_if_due
from whatwhere.catalog.store.embeddings import EmbeddingFile
from whatwhere.catalog.store.manifest import SCHEMA, Manifest, to_label, to_metadata
from whatwhere.catalog.store.records import (
    files,
    index_mismatch,
    read_arrays,
    read_picture,
    removed_ids,
    views,
)
from whatwhere.catalog.store.transaction import write_transaction
from whatwhere.errors import CatalogError
from whatwhere.words import Segment, Vocabulary


def check(manifest: Manifest, repair: bool, neural: bool | None = None) -> CheckReport:
    store = manifest.store
    if store.path is not None and store.identity() is None:
        raise CatalogError(f"{store.name}: there is no catalog here")
    try:
        # Writers wait, as they would delete the files that are being read.
        with store.lock(SCHEMA) if store.is_writable() else nullcontext():
            _check_manifest(manifest)
            picture_problems, labels = _check_pictures(manifest)
            index_problems = _check_index(manifest)
            embedding_problems = _check_embeddings(manifest)
    except CatalogError as error:
        return CheckReport([str(error)])
    except OSError as error:
        raise CatalogError(f"{store.name}: cannot lock the catalog: {error.strerror}") from error
    # Both kinds of file can lack a view, which they report in the same words.
    problems = list(dict.fromkeys(index_problems + embedding_problems))
    if not (repair and problems) or picture_problems:
        return CheckReport(picture_problems + problems, labels)
    if embedding_problems:  # These come first, as a new inverted file erases removed views from them.
        if neural is False and manifest.embedding_version() is not None:
            raise networks.refusal_without_networks(manifest)
        _repair_embeddings(manifest)
    if index_problems:
        with write_transaction(manifest) as change:
            rebuild(change, {}, None)
    compact_if_due(manifest)
    return CheckReport([], repaired=problems)


def _repair_embeddings(manifest: Manifest) -> None:
    if manifest.embedding_version() is not None:
        networks.require_weights(manifest)
    with write_transaction(manifest) as change:
        if manifest.embedding_version() is None:
            embedding_index.drop(change)
        else:
            embedding_index.rebuild(change, None)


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


def _check_embeddings(manifest: Manifest) -> list[str]:
    problems, embedded = [], []
    for file in files(manifest, "embeddings"):
        try:
            embedded += EmbeddingFile(manifest, file, verify=True).vectors()[0].tolist()
        except CatalogError as error:
            problems.append(str(error))
    # A removed view keeps its embedding until it is erased, unless they were rebuilt meanwhile.
    removed, is_neural = set(removed_ids(manifest)), manifest.embedding_version() is not None
    ids = manifest.column("SELECT id FROM views WHERE removed_in IS NULL ORDER BY id") if is_neural else []
    if not problems and [view for view in embedded if view not in removed] != ids:
        problems.append(str(index_mismatch(manifest)))
    return problems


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
