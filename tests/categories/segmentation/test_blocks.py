import numpy as np
import pytest
from swatches import swatch, write

import whatwhere as ww
from whatwhere.categories.segmentation import blocks as block_cutting

KINDS = {"grass": ("green", False), "hedge": ("green", True), "sky": ("blue", False)}
LAYOUT = [["sky", "sky", "hedge"], ["grass", "hedge", "grass"]]


def mosaic(seed, side):
    rows = [[swatch(seed, *KINDS[kind], side, side) for kind in row] for row in LAYOUT]
    return np.vstack([np.hstack(row) for row in rows])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    patches = {f"{kind}/{seed}": swatch(seed, *KINDS[kind], 32, 32) for kind in KINDS for seed in range(6)}
    return ww.BlockClassifier.train(write(tmp_path_factory.mktemp("patches"), patches))


def test_patches_teach_a_grid_of_labels_that_survives_saving(model, tmp_path):
    model.save(tmp_path / "model")
    found = ww.load(tmp_path / "model").label(mosaic(99, 32))
    assert (model.block, found.size, found.labels.tolist()) == (32, (96, 64), LAYOUT)
    assert found.scores.min() > 0.5 and found.shares == pytest.approx(dict.fromkeys(KINDS, 1 / 3))
    np.testing.assert_allclose(found.probabilities.sum(axis=2), 1)


def test_masks_teach_the_same(tmp_path):
    files = {f"images/{seed}": mosaic(seed, 40) for seed in range(2)}
    for kind in KINDS:
        mask = (np.array(LAYOUT) == kind).repeat(40, axis=0).repeat(40, axis=1)
        files |= {f"masks/{kind}/{seed}": mask for seed in range(2)}
    model = ww.BlockClassifier.train(write(tmp_path, files), block=32, features="colour_moments,lbp")
    assert model.label(mosaic(99, 32)).labels.tolist() == LAYOUT
    with pytest.raises(ww.ImageError, match="grass: no picture gives a block of 64"):
        ww.BlockClassifier.train(tmp_path, block=64)


def test_the_map_tints_each_concept_alike(model):
    grey = np.full((64, 96), 128, np.uint8)
    drawing = np.asarray(model.label(mosaic(99, 32)).draw(grey))
    tints = [tuple(drawing[100 + 213 * row, 100 + 213 * column]) for row, column in np.ndindex(2, 3)]
    assert len(set(zip(tints, np.ravel(LAYOUT), strict=True))) == len(set(tints)) == 3
    assert drawing.shape[0] > 427  # the legend


@pytest.mark.parametrize(("shape", "grid"), [((1, 1), (1, 1)), ((3, 5000), (1, 20)), ((49, 70), (2, 2))])
def test_odd_pictures_get_a_grid(model, shape, grid):
    picture = np.zeros(shape, np.uint8)
    found = model.label(picture)
    assert found.labels.shape == grid and np.isfinite(found.scores).all() and found.draw(picture).height


def test_the_blocks_are_bounded_and_spread_over_the_pictures(tmp_path):
    files = {f"{kind}/{tone}": np.full((200, 200), tone, np.uint8) for kind in "ab" for tone in range(4)}
    blocks, *_ = block_cutting.training_blocks(block_cutting.read_concepts(write(tmp_path, files)), 8, 0)
    assert np.bincount([block[0, 0, 0] for block in blocks]).tolist() == [80] * 4


def test_progress_rises_through_cutting_and_learning(tmp_path):
    patches, told = (
        {f"{kind}/{at}": swatch(at, *KINDS[kind], 32, 32) for kind in KINDS for at in range(2)},
        [],
    )
    ww.BlockClassifier.train(write(tmp_path, patches), progress=lambda done, total: told.append(done / total))
    assert told == sorted(told) and told[-1] == 1 and np.diff([0, *told]).max() < 0.1


def test_validation_holds_out_whole_pictures(tmp_path):
    """Each picture has a tone of its own, and the tones of the concepts alternate."""
    noise = np.random.default_rng(0).integers(0, 3, (10, 32, 64), np.uint8)
    files = {f"{'ab'[at % 2]}/{at}": noise[at] + np.uint8(25 * at) for at in range(10)}
    model = ww.BlockClassifier.train(write(tmp_path, files), block=16, features="colour_histogram")
    assert model.classifier.report.validated == 80 and model.classifier.report.accuracy < 0.7
