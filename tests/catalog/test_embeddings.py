"""Embeddings as part of the index. The reference is always `embed` of the stored picture."""

import os
import pickle
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from altered_catalogs import execute
from catalogs import catalog_of, contents, cover, found, needs_fork, smooth, write_covers
from interruptions import killed_copies
from pictures import encoded

import whatwhere as ww
from whatwhere.catalog.catalog import Catalog, OneOffCatalog
from whatwhere.catalog.ingest import add, embedding_index
from whatwhere.catalog.snapshot import ViewErased
from whatwhere.catalog.store import compaction, embeddings
from whatwhere.catalog.store.backends import FolderStore
from whatwhere.recognition.embedding import EMBEDDING_VERSION, VECTOR_SCALE, VECTOR_SIZE, appearance_of, embed
from whatwhere.recognition.reference import Reference, StoredPicture

pytestmark = pytest.mark.usefixtures("weights")
FIXTURES = Path(__file__).parent / "fixtures"


@cache
def embedding_of(picture):
    return embed(Reference(picture))


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    """The pictures that catalogs have embedded. The real network runs once for each."""
    pictures = []

    def remembering(reference):
        pictures.append(reference.stored)
        return embedding_of(reference.stored)

    for module in add, embedding_index:
        monkeypatch.setattr(module, "embed", remembering)
    return pictures


@pytest.fixture
def path(tmp_path):
    catalog_of(range(6), tmp_path / "shop.ww", neural=True)
    return tmp_path / "shop.ww"


def assert_embedded(catalog):
    snapshot = catalog.snapshot()
    ids, vectors = snapshot.vectors
    assert snapshot.is_neural and ids.tolist() == list(snapshot.view_ids())
    assert (vectors.shape, vectors.dtype) == ((len(ids), VECTOR_SIZE), np.int8)
    for view, vector in zip(ids, vectors, strict=True):
        expected, stored = embedding_of(snapshot.picture(view)), snapshot.embedding(view)
        assert vector.tobytes() == stored.vector.tobytes() == expected.vector.tobytes()
        assert stored.details == expected.details
    assert catalog.check().ok


def format_of(path):
    return execute(path, "PRAGMA user_version")[0][0]


@pytest.mark.parametrize("setting", ["", "0"])
@pytest.mark.parametrize("choice", [None, True, False])
def test_a_new_catalog_follows_the_choice_and_then_the_setting(tmp_path, monkeypatch, setting, choice):
    monkeypatch.setenv("WHATWHERE_NEURAL", setting)
    expected = setting != "0" if choice is None else choice
    assert catalog_of([1], tmp_path, choice).is_neural == expected
    monkeypatch.setenv("WHATWHERE_NEURAL", str(int(not expected)))
    assert catalog_of([2], tmp_path).is_neural == expected  # as stored
    assert format_of(tmp_path) == (3 if expected else 1)


def test_a_choice_is_true_false_or_none():
    with pytest.raises(ww.ArgumentError, match="neural must be"):
        Catalog(neural="no")


def test_every_edit_keeps_them_right(path, tmp_path, monkeypatch):
    monkeypatch.setattr(embeddings, "MAX_FILE_VIEWS", 4)
    monkeypatch.setattr(compaction, "_MAX_SMALL_EMBEDDING_FILES", 2)
    catalog, reader, removals = Catalog(path), Catalog(path), []
    for edit in (
        lambda: catalog.add([cover(seed) for seed in range(10, 16)], label="many"),
        lambda: catalog.replace("many", cover(20), view=2),
        lambda: catalog.rename("01", "one"),
        lambda: catalog.merge("02", "one"),
        lambda: removals.extend([catalog.remove("many", 1), catalog.remove("03")]),
        lambda: catalog.add(cover(21), label="cut", region=(10, 10, 190, 140)),
        catalog.compact,
        lambda: [catalog.restore(removal) for removal in removals],
        lambda: catalog.sync(write_covers(tmp_path / "covers", [0, 4, 30]), remove=True),
        catalog.reindex,
        lambda: [catalog.remove(label) for label in catalog.labels],
        lambda: catalog.add(cover(1), label="again"),
    ):
        edit()
        assert_embedded(reader)


def test_an_export_comes_back_with_its_smooth_objects(path, tmp_path):
    catalog, copy = Catalog(path), Catalog(neural=True)
    catalog.add(smooth(0), label="smooth")
    copy.add(catalog.export(tmp_path / "export"))
    assert copy.labels == catalog.labels
    assert_embedded(copy)


def test_they_are_small_and_leave_the_disk_with_their_object(path):
    catalog = Catalog(path)
    vector = embedding_of(catalog.picture("03")).vector.tobytes()
    assert max(file.stat().st_size for file in path.glob("*.embeddings")) <= 30_000
    assert vector in b"".join(contents(path).values())
    catalog.remove("03")
    catalog.compact()
    assert vector not in b"".join(contents(path).values())
    assert len(list(path.glob("*.embeddings"))) == 1


@pytest.mark.parametrize("kind", ["noise", "blank", "masked", "all masked", "a dot unmasked"])
@pytest.mark.parametrize("size", [(1, 1), (5, 4), (640, 2), (3, 640), (247, 100)])
def test_any_picture_has_a_small_and_finite_one(size, kind):
    pixels = np.random.default_rng(0).integers(0, 1 if kind == "blank" else 256, (*size[::-1], 3), np.uint8)
    mask = np.zeros(size[::-1], bool)
    mask[: size[1] // 2 + 1 if kind == "masked" else 0] = True
    mask[0, 0] |= kind == "a dot unmasked"
    png = encoded(mask) if "masked" in kind else None
    vector, details = embed(Reference(StoredPicture(encoded(pixels, "JPEG"), png, size)))
    view = appearance_of(details)
    assert len(details) + vector.nbytes < 29_000
    assert np.linalg.norm(vector / VECTOR_SCALE) == pytest.approx(1, abs=0.05)
    assert np.isfinite([*view.box, view.blankness]).all() and np.isfinite(view.grid.hues).all()
    assert view.box[0] < view.box[2] and view.box[1] < view.box[3]
    assert all(template.weights.sum() > 0 for template in view.templates)


def test_only_what_is_asked_for_and_new_is_read(path, monkeypatch):
    names, read = [], FolderStore.read
    monkeypatch.setattr(FolderStore, "read", lambda store, name: names.append(name) or read(store, name))

    def files_read_by(action):
        names.clear()
        action()
        return sum(name.endswith("embeddings") for name in names)

    catalog = Catalog(path)
    assert files_read_by(catalog.snapshot) == 0
    assert files_read_by(lambda: catalog.snapshot().vectors) == 6
    assert [files_read_by(lambda: catalog.snapshot().embedding(2)) for _ in range(2)] == [1, 0]
    catalog.add(cover(9), label="09")
    assert files_read_by(lambda: catalog.snapshot().vectors) == 1


def test_a_snapshot_keeps_its_moment_or_says_that_it_cannot(path):
    writer = catalog_of(range(6, 12), path)
    writer.compact()
    early, late, turned = (Catalog(path).snapshot() for _ in range(3))
    writer.add(cover(20), label="20")
    writer.remove("01")
    assert early.vectors[0].tolist() == list(range(12))
    writer.compact()
    with pytest.raises(ViewErased):
        _ = late.vectors
    writer.reindex(neural=False)
    with pytest.raises(ViewErased):
        turned.embedding(0)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_catalog_stays_as_it_is_until_it_is_turned_over(tmp_path, networks_by_default, version):
    path = shutil.copytree(FIXTURES / f"format-{version}.ww", tmp_path / "shop.ww")
    catalog, reader, before = Catalog(path), Catalog(path), contents(path)
    assert found(reader, 0) == ["00"] and contents(path) == before
    catalog.add(cover(9), label="09")
    assert (catalog.is_neural, format_of(path)) == (False, version)
    with pytest.raises(ww.CatalogError, match="reindex"):
        Catalog(path, neural=True)

    steps = []
    assert catalog.reindex(neural=True, progress=lambda *step: steps.append(step)) == []
    assert len(steps) > 2 * len(catalog) and steps == sorted(steps) and steps[-1][0] == steps[-1][1]
    assert format_of(path) == 3 and found(reader, 0) == ["00"]
    assert_embedded(reader)

    assert Catalog(path, neural=True).reindex(neural=False) == []
    assert format_of(path) == 2 and not list(path.glob("*.embeddings"))
    assert not reader.snapshot().is_neural and found(reader, 0) == ["00"] and reader.check().ok


def test_a_catalog_of_the_third_format_works(tmp_path):
    catalog = Catalog(shutil.copytree(FIXTURES / "format-3.ww", tmp_path / "shop.ww"))
    assert catalog.check().ok and catalog.is_neural
    assert catalog.labels == ["00", "01", "02", "03", "Käse", "blob"] and found(catalog, 6) == ["Käse"]
    assert catalog.snapshot().vectors[0].tolist() == [0, 1, 2, 3, 5, 6, 7]


def test_without_the_networks_a_neural_catalog_answers_and_takes_no_picture(path, lose_weights, embedded):
    lose_weights()
    embedded.clear()
    catalog = pickle.loads(pickle.dumps(Catalog(path, neural=False)))
    assert not catalog.snapshot().is_neural and found(catalog, 1) == ["01"]
    assert catalog.add(cover(1), label="01").unchanged
    with pytest.raises(ww.CatalogError, match="reindex --no-neural"):
        catalog.add(cover(9), label="09")
    catalog.remove("02")
    catalog.reindex()
    assert Catalog(path).is_neural and catalog.check().ok and len(catalog) == 5 and not embedded


def test_missing_weights_stop_a_neural_catalog_and_not_a_new_one(path, lose_weights, caplog):
    plain = catalog_of([1], neural=False)
    lose_weights()
    for call in (
        lambda: Catalog(path).find(cover(1)),
        lambda: Catalog(path).add(cover(9), label="09"),
        lambda: catalog_of([1], neural=True),
        lambda: plain.reindex(neural=True),
    ):
        with pytest.raises(ww.WeightsError, match="whatwhere download"):
            call()
    assert len(Catalog(path).labels) == 6 and Catalog(path).check().ok
    for _ in range(2):
        catalog = catalog_of([1, 2])
        assert not catalog.is_neural and found(catalog, 1) == ["01"]
    assert sum("keypoints and outlines only" in message for message in caplog.messages) == 1


def test_only_a_stored_catalog_is_told_to_reindex_and_by_a_whole_command(tmp_path, lose_weights, caplog):
    lose_weights()
    catalog_of([1])
    catalog_of([1], path := tmp_path / "my shop.ww")
    in_memory, stored = (message for message in caplog.messages if "Going on" in message)
    assert "reindex" not in in_memory
    assert shlex.split(stored.split("`")[-2]) == ["whatwhere", "reindex", "--neural", str(path)]


def test_a_photo_that_keypoints_explain_loads_no_runtime(path, tmp_path):
    folder = write_covers(tmp_path / "covers", [1, 2])
    program = f"""
import sys
from whatwhere.cli.app import run
for objects in sys.argv[1:]:
    assert run(["find", objects, {str(folder / "01.png")!r}]) == 0
assert "onnxruntime" not in sys.modules
"""
    environment = os.environ | {"WHATWHERE_NEURAL": "1"}
    subprocess.run([sys.executable, "-c", program, path, folder], env=environment, check=True)


def test_a_catalog_for_one_photo_embeds_when_threads_first_ask(embedded):
    from whatwhere.simd import in_parallel

    catalog = OneOffCatalog(neural=True)
    for seed in range(6):
        catalog.add(cover(seed), label=str(seed))
    snapshot = catalog.snapshot()
    assert snapshot.is_neural and not embedded
    ww.set_threads(3)
    try:
        in_parallel(snapshot.embedding, range(6))
    finally:
        ww.set_threads(None)
    assert len(embedded) == 6 and len(snapshot.vectors[0]) == 6
    assert_embedded(catalog)


@pytest.mark.parametrize("call", [Catalog.snapshot, lambda catalog: catalog.add(cover(9), label="09")])
def test_those_of_another_release_are_rebuilt_once(path, embedded, call):
    execute(path, "UPDATE networks SET embedding_version = ?", EMBEDDING_VERSION + 1)
    embedded.clear()
    assert found(Catalog(path, neural=False), 1) == ["01"] and not embedded
    call(catalog := Catalog(path))
    assert_embedded(catalog)
    assert len(embedded) == len(catalog)


def test_a_writer_that_is_overtaken_leaves_no_view_without_one(tmp_path):
    catalog = catalog_of([1], tmp_path, neural=False)
    with pytest.raises(ww.CatalogError, match="try again"):
        catalog.add(cover(2), label="02", progress=lambda *_: Catalog(tmp_path).reindex(neural=True))
    assert_embedded(Catalog(tmp_path))


def test_no_altered_byte_gives_a_wrong_embedding(path):
    Catalog(path).compact()
    (file,) = path.glob("*.embeddings")
    whole, random = file.read_bytes(), np.random.default_rng(0)
    for at in [*range(0, 400, 7), *random.integers(len(whole), size=30)]:
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << random.integers(8)]) + whole[at + 1 :])
        catalog = Catalog(path)
        snapshot = catalog.snapshot()
        expected = [embedding_of(snapshot.picture(view)) for view in range(6)]
        for read, right in (
            (
                lambda now: [each.tolist() for each in now.vectors],
                [[*range(6)], [each.vector.tolist() for each in expected]],
            ),
            (lambda now: [b"".join(now.embedding(view)) for view in range(6)], list(map(b"".join, expected))),
        ):
            try:
                assert read(snapshot) == right
            except ww.CatalogError as error:
                assert "--repair" in str(error)
        assert not catalog.check().ok


DAMAGES = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-5]),
    "missing": Path.unlink,
    "unlisted": lambda file: execute(file.parent, "DELETE FROM files WHERE number = ?", int(file.stem)),
    "swapped": lambda file: shutil.copy(max(file.parent.glob("*.embeddings")), file),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_named_and_repaired(path, damage):
    DAMAGES[damage](min(path.glob("*.embeddings")))
    min(path.glob("*.segment")).unlink() if damage == "missing" else None
    catalog = Catalog(path)
    with pytest.raises(ww.CatalogError, match="--repair"):
        _ = catalog.snapshot().vectors
    assert not catalog.check().ok and catalog.check(repair=True).repaired
    assert_embedded(catalog)


#: Whether the catalog is neural before, and the write.
WRITES = {
    "add": (True, lambda catalog: catalog.add(cover(9), label="09")),
    "remove": (True, lambda catalog: catalog.remove("00")),
    "replace": (True, lambda catalog: catalog.replace("00", cover(9))),
    "merge objects": (True, lambda catalog: catalog.merge("00", "01")),
    "turn on": (False, lambda catalog: catalog.reindex(neural=True)),
    "turn off": (True, lambda catalog: catalog.reindex(neural=False)),
}


@needs_fork
@pytest.mark.parametrize("name", WRITES)
def test_a_killed_writer_leaves_an_embedding_for_every_view_or_for_none(tmp_path, name):
    (is_neural, write), outcomes = WRITES[name], set()
    catalog_of(range(3), tmp_path / "original", is_neural)
    write(Catalog(shutil.copytree(tmp_path / "original", tmp_path / "warm")))  # The forks then load nothing.
    for path in killed_copies(tmp_path / "original", write):
        catalog = catalog_of([20], path)
        views = tuple(catalog.picture(each.label, each.views - 1) for each in catalog.objects())
        outcomes.add((catalog.is_neural, views))
        if catalog.is_neural:
            assert_embedded(catalog)
        assert catalog.check().ok and len(contents(path)) == 2 + len(execute(path, "SELECT * FROM files"))
    assert len(outcomes) == 2


def test_workers_embed_the_pictures(tmp_path, embedded):
    catalog = Catalog(tmp_path / "shop.ww", neural=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        catalog.add(write_covers(tmp_path / "covers", range(3)), executor=executor)
        assert_embedded(catalog)
        catalog.reindex(executor=executor)
    assert_embedded(catalog)
    assert not embedded


def test_smooth_objects_are_usable_only_with_the_networks(tmp_path, caplog):
    with pytest.raises(ww.ImageError, match="too little detail"):
        Catalog(neural=False).add(smooth(0), label="smooth")
    catalog = Catalog(tmp_path, neural=True)
    for seed in range(6):  # The first vocabulary then has no keypoint to learn from.
        (outcome,) = catalog.add(smooth(seed), label=f"smooth {seed // 2}", grade=True).outcomes
        assert len(catalog.snapshot().reference(seed).features) == 0
        assert outcome.grade.level == "fair" and "appearance" in outcome.grade.reasons[0]
        assert found(Catalog(tmp_path, neural=False), 1) == [] and catalog.search(cover(1))
    assert catalog.duplicates() is not None
    catalog_of([1, 2], tmp_path)
    assert found(catalog, 1) == ["01"] and catalog.grade("01").level == catalog_of([1]).grade("01").level
    assert_embedded(catalog)

    assert catalog.reindex(neural=False) == [(f"smooth {seed // 2}", seed % 2) for seed in range(6)]
    assert "'smooth 2' (view 1)" in caplog.text
    assert catalog.grade("smooth 0").level == "poor" and found(catalog, 2) == ["02"] and catalog.check().ok


def test_a_few_views_are_named_too_when_the_networks_go():
    catalog = catalog_of([1], neural=True)
    catalog.add(smooth(0), label="smooth")
    assert found(catalog, 1) == ["01"] and catalog.reindex(neural=False) == [("smooth", 0)]


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((150, 200), np.uint8),
        np.full((150, 200, 3), (200, 30, 90), np.uint8),
        np.random.default_rng(0).integers(127, 130, (150, 200, 3), dtype=np.uint8),
        np.eye(6, dtype=np.uint8) * 255,
    ],
)
def test_a_blank_picture_is_still_refused(picture):
    with pytest.raises(ww.ImageError, match="too little detail"):
        Catalog(neural=True).add(picture, label="blank")
