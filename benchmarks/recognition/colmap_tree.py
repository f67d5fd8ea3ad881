"""The peer for adding and ranking: COLMAP's SIFT and vocabulary tree, with their defaults, on one thread."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pycolmap
from pycolmap import VisualIndex

from whatwhere.words import Vocabulary

pycolmap.logging.minloglevel = 2
_EXTRACTION = pycolmap.FeatureExtractionOptions(num_threads=1, use_gpu=False)
_ITERATIONS = 10  # of k-means, in place of 3 rounds of 100


def train(files: Sequence[Path], tree: Path) -> None:
    """Write a tree with as many words as whatwhere would give so many descriptors."""
    with tempfile.TemporaryDirectory() as folder:
        described = [descriptors for *_, descriptors in _extract(files, Path(folder, "features.db"))]
    rows = pycolmap.FeatureDescriptors(described[0].type, np.vstack([each.data for each in described]))
    words = Vocabulary.size_for(len(rows.data))
    index = VisualIndex.create(128, 64)
    options = VisualIndex.BuildOptions(num_visual_words=words, num_iterations=_ITERATIONS, num_rounds=1)
    index.build(options, rows.to_float())
    index.write(unfinished := tree.with_suffix(".unfinished"))
    unfinished.rename(tree)


class Collection:
    """Pictures that are described into a database in `folder`, indexed, and written to `index_file`."""

    def __init__(self, files: Sequence[Path], tree: Path, folder: Path) -> None:
        self._tree, self._database, self.index_file = tree, folder / "features.db", folder / "index.bin"
        self._extractor = pycolmap.FeatureExtractor.create(_EXTRACTION)
        self._index, self._labels = VisualIndex.read(tree), {}
        for image, keypoints, descriptors in _extract(files, self._database):
            self._labels[image.image_id] = Path(image.name).stem
            options = VisualIndex.IndexOptions(num_threads=1)
            self._index.add(options, image.image_id, keypoints, descriptors.to_float())
        self._index.prepare()
        self._index.write(self.index_file)

    def query(self, file: Path, top: int) -> None:
        """Rank the pictures for a file. The binding drops the result, so this only serves for timing."""
        keypoints, descriptors = self._extractor.extract(pycolmap.Bitmap.read(file, as_rgb=False))
        options = VisualIndex.QueryOptions(max_num_images=top, num_threads=1)
        self._index.query(options, keypoints, descriptors.to_float(), [])

    def rankings(self, top: int, verified: int = 0) -> dict[str, list[str]]:
        """The best labels for each picture held. The `verified` best are ranked again by geometry."""
        options = pycolmap.VocabTreePairingOptions(
            vocab_tree_path=self._tree,
            num_images=max(top, verified),
            num_images_after_verification=top if verified else 0,
        )
        rankings = {label: [] for label in self._labels.values()}
        with pycolmap.Database.open(self._database) as database:
            for query, hit in pycolmap.VocabTreePairGenerator(options, database).all_pairs():
                rankings[self._labels[query]].append(self._labels[hit])
        return rankings


def _extract(files: Sequence[Path], path: Path) -> list[tuple]:
    names = [file.name for file in files]
    pycolmap.extract_features(path, files[0].parent, names, extraction_options=_EXTRACTION)
    with pycolmap.Database.open(path) as database:
        return [
            (
                image,
                pycolmap.keypoints_from_matrix(_frames(database.read_keypoints(image.image_id))),
                database.read_descriptors(image.image_id),
            )
            for image in database.read_all_images()
        ]


def _frames(affine: np.ndarray) -> np.ndarray:
    """From rows ``x, y, a11, a12, a21, a22`` to rows ``x, y, scale, angle``."""
    x, y, cosine, _, sine, _ = affine.T
    return np.column_stack([x, y, np.hypot(cosine, sine), np.arctan2(sine, cosine)])
