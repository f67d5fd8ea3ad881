"""Block labels on mosaics of textures that the model was not trained on."""

import numpy as np
from harness.rows import Note, Row, Share
from harness.timing import in_turns

import whatwhere as ww
from whatwhere.image import list_images, load

TILE, TILES = 128, 4  # a tile's side, and how many lie along a mosaic's


def rows(setup):
    folder = setup.folder("kth_tips")
    model = ww.BlockClassifier.train(folder / "train")
    tiles = [(load(path).pixels[:TILE, :TILE], path.parent.name) for path, _ in list_images(folder / "test")]
    tiles = [tile for tile in tiles if tile[0].shape == (TILE, TILE)]
    order = np.random.default_rng(0).permutation(len(tiles))[: len(tiles) // TILES**2 * TILES**2]
    layouts = setup.sample(order.reshape(-1, TILES, TILES), 1)
    mosaics = [np.block([[tiles[at][0] for at in row] for row in layout]) for layout in layouts]
    (runs,) = in_turns([model.label], mosaics)
    each = TILE // model.block
    truth = np.array([name for _, name in tiles])[layouts].repeat(each, axis=1).repeat(each, axis=2)
    is_right = np.array([found.labels for found in runs.answers]) == truth
    yield Row("kth_tips mosaics: blocks labelled right", Share(int(is_right.sum()), is_right.size))
    yield Row("Their mean score", float(np.mean([found.scores for found in runs.answers])))
    yield Row(f"Labelling {truth[0].size} blocks of {model.block} pixels", runs.median, unit="ms")
    yield Note("No block straddles two textures.")
