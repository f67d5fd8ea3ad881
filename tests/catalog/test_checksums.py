"""Damage to an index too large to verify at once, whether or not its blocks have checksums."""

import shutil

import numpy as np
import pytest
from altered_catalogs import copy_to
from catalogs import contents, found, ranking, write_covers

from whatwhere.catalog.catalog import Catalog
from whatwhere.catalog.store.checksums import CheckedSegment, has_checksums, with_checksums
from whatwhere.errors import CatalogError
from whatwhere.storage import decode_arrays
from whatwhere.words import Segment


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr("whatwhere.catalog.store.records._MAX_EAGER_VERIFY_BYTES", 0)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checksums")
    Catalog(folder / "shop.ww").add(write_covers(folder / "covers", range(12)))
    return folder / "shop.ww"


@pytest.fixture(params=["with checksums", "of version 0.2.0"])
def path(request, original, tmp_path):
    copy = tmp_path / "copy"
    return shutil.copytree(original, copy) if request.param == "with checksums" else copy_to(copy)


def zero_the_middle(file, name):
    content = bytearray(file.read_bytes())
    array = decode_arrays(memoryview(content))[name]
    array[len(array) // 4 : len(array) * 3 // 4] = 0
    with file.open("r+b") as opened:  # in place, so that it reaches those who map the file
        opened.write(content)


def segment_of(postings):
    random = np.random.default_rng(postings)
    arrays = {name: random.integers(1, 2**32, postings).astype(kind) for name, kind in Segment.DTYPES.items()}
    return Segment.from_arrays(arrays | {"words": arrays["words"][:-1]})


@pytest.mark.parametrize(
    ("kind", "name"),
    [*(("segment", name) for name in Segment.DTYPES), ("vocabulary", "norms"), ("vocabulary", "thresholds")],
)
def test_damage_that_a_query_reads_is_an_error(path, kind, name):
    zero_the_middle(file := min(path.glob(f"*.{kind}")), name)
    catalog = Catalog(path)
    for _ in range(2):
        with pytest.raises(CatalogError, match=f"{file.name} is damaged: .* --repair"):
            found(catalog, 1)


def test_damage_to_an_open_catalog_is_an_error_until_it_is_repaired(path):
    catalog = Catalog(path)
    assert found(catalog, 1) == ["01"]
    zero_the_middle(min(path.glob("*.segment")), "signatures")
    with pytest.raises(CatalogError, match="segment is damaged"):
        found(catalog, 1)
    assert catalog.check(repair=True).repaired and found(catalog, 1) == ["01"]


def test_a_write_does_not_use_a_damaged_vocabulary(path):
    zero_the_middle(min(path.glob("*.vocabulary")), "thresholds")
    with pytest.raises(CatalogError, match="vocabulary is damaged"):
        Catalog(path).add(write_covers(path.parent / "new", [30]))


@pytest.mark.parametrize("postings", [1, 1023, 1024, 2500])
def test_checksums_are_as_the_format_describes_them(postings):
    arrays = with_checksums(segment_of(postings))
    for name in Segment.DTYPES:
        words = arrays[name].view("<u4").tolist()
        blocks = [words[start : start + 1024] for start in range(0, len(words), 1024)]
        assert arrays[f"{name}_checksums"].tolist() == [
            number + sum(word * (2 * place + 1) for place, word in enumerate(block))
            for number, block in enumerate(blocks, 1)
        ]


@pytest.mark.parametrize("name", ["signatures", "owners", "frames"])
def test_exactly_the_blocks_that_are_read_are_verified(name):
    random = np.random.default_rng(0)
    for _ in range(100):
        arrays = with_checksums(segment_of(2500))
        arrays[name][at := random.integers(2500)] ^= 1 << int(random.integers(32))
        start, stop = np.sort(random.choice([0, 511, 512, 513, 1023, 1024, 1025, 2048, 2500], 2))
        blocks = np.arange(2500) * arrays[name].itemsize // 4096
        segment = CheckedSegment.open(arrays, "damaged")
        if blocks[at] in blocks[start:stop]:
            with pytest.raises(CatalogError, match="damaged"):
                segment._verify(name, np.array([[start, stop]]))
        else:
            segment._verify(name, np.array([[start, stop]]))


def test_an_older_segment_is_read_unchanged_and_gains_checksums_from_compact(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("whatwhere.catalog.ingest.index.with_checksums", Segment.to_arrays)
        Catalog(path := tmp_path / "shop.ww").add(write_covers(tmp_path / "covers", range(6)))
    before, catalog = contents(path), Catalog(path)
    answer = ranking(catalog.snapshot(), 1)
    assert contents(path) == before

    catalog.compact()
    (file,) = path.glob("*.segment")
    assert has_checksums(decode_arrays(file.read_bytes())) and ranking(catalog.snapshot(), 1) == answer
    after = contents(path)
    catalog.compact()
    assert contents(path) == after and catalog.check().ok
