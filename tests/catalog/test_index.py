import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from catalogs import catalog_of, contents, cover, found, ranking, write_covers

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.ingest import add, index
from whatwhere.catalog.ingest.retraining import VIEWS_A_STEP
from whatwhere.catalog.snapshot import ViewErased
from whatwhere.catalog.store import compaction
from whatwhere.catalog.store.backends import FolderStore
from whatwhere.catalog.store.records import draft_files, files, read_arrays
from whatwhere.errors import CatalogError
from whatwhere.keypoints.describe.sift import sift
from whatwhere.recognition import reference
from whatwhere.simd import set_threads
from whatwhere.words import InvertedFile, Segment, Vocabulary


@pytest.fixture
def descriptions(monkeypatch):
    """Grows by one whenever a picture is described."""
    calls, best_features = [], reference.best_features
    monkeypatch.setattr(reference, "best_features", lambda *given: calls.append(1) or best_features(*given))
    return calls


def count(folder, kind):
    return len(list(folder.glob(f"*.{kind}")))


def test_there_is_no_index_up_to_four_views(tmp_path):
    catalog = catalog_of(range(4), tmp_path)
    assert catalog.snapshot().rank(sift(cover(1)), 5) is None
    catalog.add(cover(4), label="04")
    assert ranking(catalog.snapshot(), 1)[0][0] == "01"
    catalog.remove("00")
    assert count(tmp_path, "vocabulary") == count(tmp_path, "segment") == 0
    assert found(catalog, 4) == ["04"]


def test_a_folder_is_described_once_even_when_it_is_queried(tmp_path, descriptions):
    catalog = Catalog()
    catalog.add(write_covers(tmp_path, range(50)))
    assert found(catalog, 33) == ["33"]
    assert len(descriptions) == 50


@pytest.mark.parametrize(("wanted", "sampled"), [(100, 8), (10**6, 32)], ids=["detailed", "small"])
def test_a_folder_of_many_batches_is_described_once(tmp_path, descriptions, monkeypatch, wanted, sampled):
    samples, joined = [], index.training_descriptors
    for module, name, value in (
        (index, "training_descriptors", lambda sample: samples.append(len(sample)) or joined(sample)),
        (index, "FULL_SAMPLE", 8),
        (index, "LARGEST_SAMPLE", 32),
        (index, "MAX_SAMPLE", wanted),
        (add, "MAX_SAMPLE", wanted),
        (add, "_FIRST_BATCH", 8),
        (add, "_BATCH", 2),
    ):
        monkeypatch.setattr(module, name, value)
    catalog = Catalog()
    catalog.add(write_covers(tmp_path, range(40)))
    assert len(descriptions) == 40
    assert catalog.check().ok
    catalog.reindex()
    assert samples == [sampled, sampled]


def test_growing_one_by_one_retrains_rarely_and_keeps_few_files(tmp_path, descriptions, monkeypatch):
    monkeypatch.setattr(compaction, "_MAX_SMALL_PACKS", 8)
    catalog = catalog_of(range(40), tmp_path)
    assert 40 + 4 + 20 < len(descriptions) < 3 * 40
    assert count(tmp_path, "vocabulary") == 1 and count(tmp_path, "segment") <= 5
    assert count(tmp_path, "pictures") <= 8
    assert all(ranking(catalog.snapshot(), seed)[0][0] == f"{seed:02}" for seed in range(0, 40, 3))
    assert catalog.check().ok


def index_files(catalog):
    """The numbers of the vocabulary, and the kinds of the draft's files."""
    manifest = catalog._manifest
    return [file.number for file in files(manifest, "vocabulary")], [
        file.kind for file in draft_files(manifest)
    ]


def grow_until(catalog, condition):
    """Add covers until the `condition` holds for the kinds of the draft's files."""
    for seed in range(catalog._manifest.state().next_view, 100):
        catalog.add(cover(seed), label=f"{seed:02}")
        if condition(index_files(catalog)[1]):
            return
    pytest.fail("the draft never gets there")


def assert_whole(catalog):
    assert catalog.check().ok
    for label in (each.label for each in catalog.objects()):
        assert ranking(catalog.snapshot(), int(label))[0][0] == label


def test_no_add_describes_more_than_a_few_pictures_whichever_writer_takes_the_step(tmp_path, descriptions):
    vocabularies = set()
    for seed in range(42):
        descriptions.clear()
        (catalog := Catalog(tmp_path)).add(cover(seed), label=f"{seed:02}")
        assert len(descriptions) <= 1 + VIEWS_A_STEP and catalog.check().ok
        vocabularies.update(index_files(catalog)[0])
    assert len(vocabularies) == 2
    assert {file.suffix for file in tmp_path.glob("0*")} == {".pictures", ".vocabulary", ".segment"}
    assert_whole(catalog)


def test_a_published_draft_ranks_as_an_index_built_at_once_with_its_vocabulary(tmp_path):
    catalog = catalog_of(range(21), tmp_path)
    grow_until(catalog, lambda kinds: not kinds)
    snapshot, (file,) = catalog.snapshot(), files(catalog._manifest, "vocabulary")
    vocabulary = read_arrays(catalog._manifest, file, Vocabulary)
    features = {view: snapshot.reference(view).features for view in snapshot.view_ids()}
    assert len(vocabulary) == Vocabulary.size_for(sum(len(features[view]) for view in range(21))) >= 256
    at_once = InvertedFile(vocabulary, [Segment.build(vocabulary, features.items())])
    for query in features.values():
        ours, expected = snapshot.rank(query, 5), at_once.rank(query.descriptors, 5)
        assert [each[:2] for each in ours] == [each[:2] for each in expected]


def test_a_small_batch_takes_a_step_for_each_picture_and_a_large_one_retrains_at_once(tmp_path, descriptions):
    catalog = catalog_of(range(21), tmp_path / "shop.ww")
    descriptions.clear()
    catalog.add(write_covers(tmp_path / "few", range(21, 24)))
    assert len(descriptions) == 3 + 3 * VIEWS_A_STEP
    old, kinds = index_files(catalog)
    assert kinds == ["plan", "sample", "sample", "sample"]
    catalog.add(write_covers(tmp_path / "many", range(24, 30)))
    assert index_files(catalog)[0] != old and not index_files(catalog)[1]
    assert_whole(catalog)


@pytest.mark.parametrize("kind", ["sample", "branches", "segment"])
@pytest.mark.parametrize("is_erased", [False, True])
def test_a_draft_survives_removals_and_keeps_nothing_of_an_erased_view(tmp_path, kind, is_erased):
    catalog = catalog_of(range(21), tmp_path)
    grow_until(catalog, lambda kinds: kind in kinds)
    old, trace = index_files(catalog)[0], catalog.snapshot().reference(2).features.descriptors[0].tobytes()
    assert (trace in b"".join(contents(tmp_path).values())) == (kind != "segment")
    for label in "02", "17":
        catalog.remove(label)
    if is_erased:
        catalog.compact()
        assert trace not in b"".join(contents(tmp_path).values())
    grow_until(catalog, lambda kinds: not kinds)
    assert index_files(catalog)[0] != old
    assert_whole(catalog)


@pytest.mark.parametrize("kind", ["plan", "sample", "branches", "vocabulary", "segment"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-99])])
def test_a_damaged_draft_is_begun_again(tmp_path, kind, damage):
    catalog = catalog_of(range(21), tmp_path)
    grow_until(catalog, lambda kinds: kind in kinds)
    old = index_files(catalog)[0]
    damage(tmp_path / next(file.name for file in draft_files(catalog._manifest) if file.kind == kind))
    grow_until(catalog, lambda kinds: not kinds)
    assert index_files(catalog)[0] == old
    grow_until(catalog, lambda kinds: not kinds)
    assert index_files(catalog)[0] != old
    assert_whole(catalog)


def test_memory_and_disk_give_the_same_answers_whatever_the_threads(tmp_path):
    answers = []
    for path, threads in (None, 1), (tmp_path / "shop.ww", 3):
        set_threads(threads)
        try:
            catalog = catalog_of(range(6), path)
            catalog.add(write_covers(tmp_path / "covers", range(24)))
        finally:
            set_threads(None)
        catalog.remove("07")
        answers.append([ranking(catalog.snapshot(), seed) for seed in (1, 7, 20)])
    assert answers[0] == answers[1]


def test_compacting_changes_no_answer_and_erases_removed_objects(tmp_path, monkeypatch):
    monkeypatch.setattr("whatwhere.catalog.store.backends._MAX_SCRATCH_IN_MEMORY", 0)
    path = tmp_path / "shop.ww"
    catalog = Catalog(path)
    catalog.add([cover(seed) for seed in range(8)], label="many")
    catalog.add(cover(8), label="secret", metadata={"owner": "hidden"})
    catalog.add(cover(9), label="09")
    traces = [b"secret", b"hidden", catalog.picture("secret").jpeg]
    catalog.compact()
    catalog.remove("secret")
    before = ranking(catalog.snapshot(), 8)
    assert found(catalog, 8) == [] and "secret" not in dict(before)
    assert traces[2] in b"".join(contents(path).values())

    catalog.compact()
    assert ranking(catalog.snapshot(), 8) == before
    assert not any(trace in b"".join(contents(path).values()) for trace in traces)
    assert count(path, "segment") == count(path, "pictures") == 1
    assert catalog.check().ok


def test_removing_a_quarter_erases_without_being_asked(tmp_path):
    catalog = Catalog(tmp_path / "shop.ww")
    catalog.add(write_covers(tmp_path / "covers", range(8)))
    jpeg = catalog.picture("00").jpeg
    catalog.remove("00")
    catalog.remove("01")
    assert jpeg not in b"".join(contents(catalog.path).values())


def test_merging_segments_leaves_pictures_where_they_are(tmp_path):
    catalog_of(range(13), tmp_path)
    assert count(tmp_path, "pictures") == 13 and count(tmp_path, "segment") == 3


def test_a_snapshot_ignores_later_writes(tmp_path):
    catalog_of(range(5), tmp_path)
    writer, snapshot = Catalog(tmp_path), Catalog(tmp_path).snapshot()
    before = ranking(snapshot, 1)
    for seed in range(5, 9):
        writer.add(cover(seed), label="01")
    writer.compact()
    writer.remove("02")
    assert (len(snapshot), snapshot.view_ids(), ranking(snapshot, 1)) == (5, (0, 1, 2, 3, 4), before)
    assert (snapshot.views_of("01"), snapshot.views_of("02")) == ([1], [2])
    assert len(snapshot.reference(2).features) > 0


def test_a_query_starts_again_if_its_view_is_erased(tmp_path):
    catalog_of(range(6), tmp_path)
    writer, reader = Catalog(tmp_path), Catalog(tmp_path)
    stale = reader.snapshot()

    def labels(snapshot):
        ids = snapshot.view_ids()
        if "00" in writer:
            writer.remove("00")
            writer.compact()
        return [snapshot.label(view) for view in ids]

    assert reader._ask(labels) == ["01", "02", "03", "04", "05"]
    with pytest.raises(ViewErased):
        stale.reference(0)


@pytest.fixture
def outdated(tmp_path):
    catalog_of(range(6), tmp_path)
    with closing(sqlite3.connect(tmp_path / "manifest.sqlite")) as manifest, manifest:
        manifest.execute("UPDATE state SET description_version = description_version - 1")
    return tmp_path


def test_another_release_s_index_is_rebuilt_once(outdated, descriptions):
    for _ in range(2):
        assert ranking(Catalog(outdated).snapshot(), 3)[0][0] == "03"
    assert len(descriptions) == 6


def test_adding_also_renews_another_release_s_index(outdated, descriptions):
    Catalog(outdated).add(cover(6), label="06")
    assert len(descriptions) == 7


def test_a_read_only_outdated_index_says_what_to_do(outdated, monkeypatch):
    monkeypatch.setattr(FolderStore, "is_writable", lambda _: False)
    with pytest.raises(CatalogError, match="read-only: query a writable copy"):
        Catalog(outdated).snapshot()


def test_reindexing_trains_on_what_is_there_now(tmp_path):
    grown, whole = catalog_of(range(9)), Catalog()
    whole.add(write_covers(tmp_path, range(9)))
    grown.reindex()
    assert ranking(grown.snapshot(), 3) == ranking(whole.snapshot(), 3)
