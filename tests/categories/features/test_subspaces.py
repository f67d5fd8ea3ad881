import numpy as np
import pytest
from classes import people
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import whatwhere as ww
from whatwhere.categories.features.subspaces import Subspace
from whatwhere.categories.subspace_transformers import Eigenfaces, Fisherfaces

FACES, NAMES = people(range(8), 6)


def test_eigenfaces_are_the_singular_vectors_of_the_pixels():
    rows = np.reshape(FACES, (len(FACES), -1)) / 255
    expected = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:5]
    axes = Subspace.eigenfaces(FACES, 5, (60, 72)).axes.reshape(5, -1)
    np.testing.assert_allclose(abs(axes @ expected.T), np.eye(5), atol=1e-3)


def test_fisherfaces_ignore_the_light_that_misleads_eigenfaces():
    def lit(pictures, seed):
        slopes = np.random.default_rng(seed).normal(0, 35, len(pictures))
        return [
            (each / 2 + 64 + slope * np.linspace(-1, 1, 60)).clip(0, 255) / 255
            for each, slope in zip(pictures, slopes, strict=True)
        ]

    def score(projector):
        pipeline = make_pipeline(projector, KNeighborsClassifier(1)).fit(lit(FACES, 0), NAMES)
        return pipeline.score(lit(people(range(8), 6, seed=1)[0], 1), NAMES)

    assert score(Fisherfaces(3)) > max(0.95, score(Eigenfaces(3)))


def test_a_grid_search_finds_that_one_axis_is_too_few():
    pipeline = make_pipeline(Eigenfaces(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"eigenfaces__components": [1, 10]}, cv=2).fit(FACES, NAMES)
    assert search.best_params_ == {"eigenfaces__components": 10}


@pytest.mark.parametrize("feature", ["eigenfaces", "fisherfaces"])
def test_strangers_are_rejected_on_request(feature):
    model = ww.Classifier.train(FACES, NAMES, features=feature, classifier="nearest")
    known, strangers = people(range(8), 6, seed=1)[0], people(range(20, 40), 1)[0]
    assert np.mean([each.label for each in model.classify_many(known, reject=0.02)] == np.array(NAMES)) > 0.8
    assert {(each.label, each.score) for each in model.classify_many(strangers, reject=0.02)} == {
        ("(stranger)", 0)
    }
    assert model.classify(strangers[0]).label in NAMES
    assert list(model.draw_bases()) == [feature]


def test_the_limit_for_strangers_is_as_tight_as_was_asked():
    """A face lies farther out along eigenfaces that were fitted on it than a new one does."""
    model = ww.Classifier.train(*people(range(12), 5), features="eigenfaces", classifier="nearest")
    answers = model.classify_many(people(range(12), 10, seed=1)[0], reject=0.5)
    assert 0.25 < np.mean([each.label == "(stranger)" for each in answers]) < 0.75


@pytest.mark.parametrize(
    "fit",
    [
        lambda: Eigenfaces(0).fit(FACES),
        lambda: Eigenfaces(size=(9000, 9000)).fit(FACES),
        lambda: Eigenfaces().fit(FACES[:1]),
        lambda: Fisherfaces().fit(FACES, None),
        lambda: Fisherfaces().fit(FACES, ["same"] * len(FACES)),
    ],
)
def test_bad_arguments_are_refused(fit):
    with pytest.raises(ww.ArgumentError):
        fit()
