import numpy as np
import pytest

from whatwhere.keypoints.features import Features
from whatwhere.simd import set_threads
from whatwhere.words import Vocabulary


class World:
    """Made-up documents whose descriptors cluster, as real ones do, and have SIFT's scale."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self._motifs = np.random.default_rng(0).gamma(0.6, size=(40, 128))

    def descriptors(self, count):
        motifs = self._motifs[self.random.integers(40, size=count)]
        return self._as_sift(np.sqrt(motifs + self.random.gamma(0.3, size=(count, 128))))

    def seen_again(self, descriptors):
        return self._as_sift(np.abs(descriptors + self.random.normal(0, 3, descriptors.shape)))

    def features(self, count):
        descriptors = self.descriptors(count)
        descriptors[1::10] = descriptors[:1]  # a burst
        x, y, scales, angles = self.random.random((4, count), np.float32)
        return Features(np.stack([x, y], axis=1) * 639, 0.8 * 50**scales, angles * 2 * np.pi, descriptors)

    def documents(self, count, most_features=60):
        """Ids rise with gaps, and the second document has no features."""
        ids = self.random.integers(1, 10**8, count).cumsum().tolist()
        sizes = self.random.integers(most_features // 2, most_features, count)
        sizes[1:2] = 0
        return {document: self.features(size) for document, size in zip(ids, sizes, strict=True)}

    def split(self, documents):
        """The documents' items in a few runs, of which some may be empty."""
        items = list(documents.items())
        cuts = sorted(self.random.integers(len(items) + 1, size=3))
        return [items[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]

    def damaged(self, array):
        """A copy with some bytes overwritten."""
        copy = array.copy()
        raw = copy.reshape(-1).view(np.uint8)
        places = self.random.integers(len(raw), size=self.random.choice([1, 20, len(raw)]))
        raw[places] = self.random.integers(256, size=len(places))
        return copy

    @staticmethod
    def _as_sift(rows):
        return np.rint(rows * 252 / np.linalg.norm(rows, axis=1, keepdims=True)).clip(0, 127).astype(np.uint8)


@pytest.fixture
def world():
    return World(1)


@pytest.fixture(params=range(2, 8))
def any_world(request):
    return World(request.param)


@pytest.fixture(scope="session")
def vocabulary():
    return Vocabulary.train(World(0).descriptors(4200))


@pytest.fixture
def mapped(tmp_path):
    """Save a vocabulary or a segment, and open it again from read-only memory maps."""

    def reopen(thing):
        files = {name: tmp_path / f"{name}.npy" for name in thing.to_arrays()}
        for name, array in thing.to_arrays().items():
            np.save(files[name], array)
        return thing.from_arrays({name: np.load(file, mmap_mode="r") for name, file in files.items()})

    return reopen


@pytest.fixture
def threads():
    yield set_threads
    set_threads(None)
