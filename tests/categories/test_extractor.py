import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from pictures import encoded, textured
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import whatwhere as ww
from whatwhere.categories.extractor import Extractor
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.keypoints.describe.dense_sift import dense_sift
from whatwhere.metrics.distances import similarities
from whatwhere.words import BagOfWords, FisherVectors, SparseCoding, Vlad


def layouts(seed, count):
    """Two classes with the same stripes: upright in the top half and level below, or the other way up."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    stripes = np.tile(80 * np.sin(np.arange(32)), (32, 1))
    halves = np.pad([stripes, stripes.T], [(0, 0), (16, 16), (16, 16)])  # so that no border tells them apart
    pictures = [128 + np.vstack(np.roll(halves, label, axis=0)) for label in labels]
    return [np.uint8(each + random.uniform(-40, 40, each.shape)) for each in pictures], labels


@pytest.mark.parametrize("encoder", [BagOfWords, Vlad, FisherVectors, SparseCoding])
def test_a_search_finds_that_layout_needs_a_pyramid(encoder):
    pipeline = make_pipeline(Extractor(dense_sift, {"step": 16}), encoder(2), SVC(C=100, kernel=similarities))
    levels = f"{encoder.__name__.lower()}__levels"
    search = GridSearchCV(pipeline, {levels: [0, 1]}, cv=2, error_score="raise").fit(*layouts(0, 24))
    assert search.best_params_ == {levels: 1}
    assert pickle.loads(pickle.dumps(search.best_estimator_)).score(*layouts(1, 10)) == 1


def test_encoders_take_arrays_and_iterators_once_fitted():
    arrays = list(np.random.default_rng(0).normal(size=(3, 20, 5)))
    with pytest.raises(NotFittedError):
        Vlad(2).transform(arrays)
    encoder = Vlad(2)
    matrix = encoder.fit_transform(iter(arrays))
    np.testing.assert_array_equal(matrix, [encoder.codebook_.encode(each) for each in arrays])
    assert encoder.transform([]).shape == (0, 10)


def test_a_named_feature_gets_its_options_and_keeps_original_coordinates():
    picture = textured(0)
    (plain,) = make_pipeline(Extractor("sift", {"max_features": 30})).transform([encoded(picture)])
    np.testing.assert_array_equal(plain.descriptors, ww.features.sift(picture, 30).descriptors)
    (reduced,) = Extractor("sift", size=160).transform([picture])
    assert reduced.points[:, 0].max() > 250 and len(reduced) < len(ww.features.sift(picture))


def test_vectors_make_a_matrix_once_their_sizes_agree():
    pictures = [np.full((9, 7), 10, np.uint8), np.full((5, 8), 20, np.uint8)]
    matrix = Extractor(np.ravel, size=(4, 2)).transform(pictures)
    np.testing.assert_array_equal(matrix, np.float32([[10] * 24, [20] * 24]), strict=True)
    with pytest.raises(ArgumentError, match="size="):
        Extractor(np.ravel).transform(pictures)


def test_an_executor_serves_clones_and_stays_out_of_pickles():
    extractor = Extractor(np.mean, executor=ThreadPoolExecutor(2))
    pictures = [np.full((3, 3), value, np.uint8) for value in range(5)]
    with extractor.executor:
        assert clone(extractor).transform(pictures).ravel().tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(RuntimeError, match="shutdown"):
        clone(extractor).transform(pictures)
    assert pickle.loads(pickle.dumps(extractor)).transform(pictures).shape == (5, 1)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(ImageError, match=r"absent\.png"):
        Extractor("sift").transform([textured(0, 40, 40), tmp_path / "absent.png"])
    with pytest.raises(ArgumentError, match="'sieve' is not a feature"):
        Extractor("sieve").transform([])
    with pytest.raises(ArgumentError, match="list of images"):
        Extractor("sift").transform("photo.jpg")


def test_the_textbook_pipeline_on_photos(data):
    train, test = (sorted((data / "corel1000" / part).rglob("*.jpg")) for part in ("train", "test"))
    svm = SVC(C=10, kernel=partial(similarities, kernel="intersection"))
    pipeline = make_pipeline(Extractor(dense_sift), BagOfWords(400, levels=2), svm)
    pipeline.fit(train, [file.parent.name for file in train])
    assert pipeline.score(test, [file.parent.name for file in test]) > 0.72
