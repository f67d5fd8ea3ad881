import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pytest
from classes import accuracy, by_angle, by_period, stripes, write_classes
from sklearn.neural_network._stochastic_optimizers import AdamOptimizer
from threadpoolctl import threadpool_limits

import whatwhere as ww
from whatwhere.categories.training import dataset
from whatwhere.evaluate import evaluate_model
from whatwhere.feature_registry import FEATURES

PICTURES, LABELS = by_angle(6)
UNSEEN = by_angle(6, seed=1)
CLASSIFIERS = [
    "ridge",
    "nearest",
    "nearest:l1:3",
    "gaussian",
    "gaussian:separate",
    "discriminant",
    "svm",
    "network",
]


def corner(pixels):
    return pixels[0, :2, 0]


def overlapping(counts, seed):
    """Pictures whose `corner` is drawn from Gaussians that lie 1.5 deviations apart."""
    labels = np.repeat(np.arange(len(counts)), counts)
    pictures = np.zeros((len(labels), 32, 64), np.uint8)
    pictures[:, 0, :2] = np.random.default_rng(seed).normal(100, 20, (len(labels), 2)).clip(0, 190)
    pictures[:, 0, 0] += (30 * labels).astype(np.uint8)
    pictures[:, 1, 0], pictures[:, 1, 1] = np.divmod(np.arange(len(labels)), 256)  # None is a copy.
    return pictures, labels.astype(str)


def noise(count, classes):
    pictures = np.random.default_rng(0).integers(0, 256, (count, 32, 64), np.uint8)
    return list(pictures), [str(number % classes) for number in range(count)]


@pytest.fixture(scope="module")
def model():
    return ww.Classifier.train(PICTURES, LABELS)


@pytest.fixture
def few_in_the_sample(monkeypatch):
    monkeypatch.setattr(dataset, "SAMPLE", 30)


def test_the_default_learns_what_needs_upright_features(model):
    assert model.labels == ("across", "falling", "rising", "upright")
    assert accuracy(model, *UNSEEN) == model.report.accuracy == 1
    assert model.report.candidates["colour_histogram"] < 0.6
    assert sum(model.report.features.values()) == pytest.approx(1)
    answer = model.classify(UNSEEN[0][0])
    assert answer.score == max(answer.scores.values()) > 0.8
    assert sum(answer.scores.values()) == pytest.approx(1)


def test_the_default_knows_textures_at_angles_that_it_never_saw():
    model = ww.Classifier.train(*by_period(5))
    assert all(FEATURES[name].rotation_invariant for name in model.report.features)
    assert accuracy(model, *by_period(5, angle=1.0, seed=1)) == 1


def test_the_model_depends_on_neither_order_nor_place_nor_threads(model, tmp_path):
    model.save(tmp_path / "first")
    folder = write_classes(tmp_path / "classes", PICTURES[::-1], LABELS[::-1])
    ww.set_threads(3)
    try:
        with threadpool_limits(2):
            ww.Classifier.train(folder).save(tmp_path / "second")
    finally:
        ww.set_threads(None)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert (tmp_path / "first").stat().st_size < 1e6


def test_classifying_imports_no_learning_library(model, tmp_path):
    model.save(tmp_path / "model")
    script = "import sys, whatwhere as ww, numpy as np; ww.load(sys.argv[1]).classify(np.eye(9))"
    script += "; assert not {'scipy', 'sklearn', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_fuses_and_survives_saving(name, tmp_path):
    model = ww.Classifier.train(PICTURES, LABELS, features="hog,colour_histogram", classifier=name)
    assert accuracy(model, *UNSEEN) == 1
    assert model.report.features["hog"] > 0.6
    model.save(tmp_path / "model")
    loaded = ww.load(tmp_path / "model")
    assert loaded.classify(PICTURES[0]).scores == model.classify(PICTURES[0]).scores
    assert loaded.report.to_json() == model.report.to_json()


@pytest.mark.parametrize("name", ["ridge", "nearest:5", "gaussian"])
def test_scores_are_calibrated_and_the_report_is_honest(name):
    model = ww.Classifier.train(*overlapping([100] * 3, 0), features=corner, classifier=name)
    pictures, labels = overlapping([250] * 3, 1)
    answers = list(model.classify_many(pictures))
    scores, is_right = np.array([each.score for each in answers]), [each.label for each in answers] == labels
    for third in np.array_split(scores.argsort(), 3):
        assert scores[third].mean() == pytest.approx(is_right[third].mean(), abs=0.1)
    assert model.report.accuracy == pytest.approx(is_right.mean(), abs=0.07)


def test_a_rare_class_counts_as_much_unless_priors_say_otherwise():
    def recall(priors):
        model = ww.Classifier.train(*overlapping([300, 20], 0), features=corner, priors=priors)
        return accuracy(model, *overlapping([0, 100], 1))

    assert recall("equal") > 0.6 > recall("counted") == recall({0: 15, 1: 1})


@pytest.mark.parametrize("features", ["pixels,hog,lbp_grid,haar_wavelets,edge_histogram", "fisherfaces"])
def test_neither_copies_nor_labels_nor_choosing_flatter_the_validation(features):
    pictures, labels = noise(150, 3)
    model = ww.Classifier.train(pictures * 3, labels * 3, features=features)
    assert (model.report.pictures, model.report.duplicates) == (150, 300)
    assert model.report.accuracy < 0.5


@pytest.mark.usefixtures("few_in_the_sample")
def test_pictures_beyond_the_sample_are_learned_from():
    told = []
    pictures, labels = overlapping([500, 500, 100], 0)
    model = ww.Classifier.train(pictures, labels, features=corner, progress=lambda *both: told.append(both))
    assert (model.report.pictures, model.report.validated) == (1100, 30)
    assert accuracy(model, *overlapping([200] * 3, 1)) > 0.65  # The best possible is 0.70.
    total = 2 * 1100 + 2 + 5 + 1  # each picture twice, two fits, five folds, the end
    assert told == [(done, total) for done in range(1, total + 1)]


@pytest.mark.usefixtures("few_in_the_sample")
def test_other_classifiers_say_that_they_learn_from_the_sample(caplog):
    ww.Classifier.train(*overlapping([40, 40], 0), features=corner, classifier="nearest")
    assert "learns from 30 of the pictures" in caplog.text


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_features_that_see_no_difference_give_no_nan(name):
    pictures = [np.full((40, 40 + number), 90, np.uint8) for number in range(4)]
    features = "hog,colour_moments,lbp,eigenfaces,fisherfaces,shape_signature"
    model = ww.Classifier.train(pictures, ["a", "a", "b", "b"], features=features, classifier=name)
    assert model.classify(pictures[0]).score == pytest.approx(0.5, abs=0.2)
    assert np.isfinite(model.classify(PICTURES[0]).score)


def test_classes_of_one_constant_picture_are_learned_with_a_warning():
    pictures = [np.full((9, 9), grey, np.uint8) for grey in (0, 0, 255)]
    with pytest.warns(ww.WhatwhereWarning, match="(black|white): this class has only one distinct picture"):
        model = ww.Classifier.train(pictures, ["black", "black", "white"])
    assert model.report.accuracy is None
    assert accuracy(model, pictures, ["black", "black", "white"]) == 1
    with pytest.raises(ww.ModelError, match="two pictures a class"):
        model.classify(pictures[0], reject=0.1)


def test_a_class_of_one_picture_is_learned_but_not_validated():
    rng = np.random.default_rng(0)
    with pytest.warns(ww.WhatwhereWarning, match="wide: this class has only one"):
        model = ww.Classifier.train([*PICTURES, stripes(rng, 0, 40, 0)], [*LABELS, "wide"], features="gist")
    assert "wide" not in model.report.classes
    assert model.classify(stripes(rng, 0, 40, 0)).label == "wide"


def test_unreadable_pictures_are_named_and_left_out(tmp_path):
    folder = write_classes(tmp_path, PICTURES, LABELS)
    (folder / "rising/broken.png").write_bytes(b"")
    with pytest.warns(ww.WhatwhereWarning, match="broken.png"):
        model = ww.Classifier.train(folder, features="hog")
    assert (model.report.pictures, model.report.unreadable) == (24, 1)
    assert [type(each) for each in model.classify_many(folder / "rising")] == [ww.Prediction] * 6 + [
        ww.ImageError
    ]
    with pytest.warns(ww.WhatwhereWarning), pytest.raises(ww.ImageError, match="b: none of this class's"):
        ww.Classifier.train([*PICTURES[:2], b""], ["a", "a", "b"])


def test_a_function_is_saved_only_by_a_registered_name(tmp_path):
    examples = overlapping([9, 9], 0)
    with pytest.raises(ww.ModelError, match="corner: a function cannot be saved: name it with register_look"):
        ww.Classifier.train(*examples, features=corner).save(tmp_path / "model")
    ww.register_look("corner", corner)
    try:
        model = ww.Classifier.train(*examples, features="corner")
        model.save(tmp_path / "model")
        assert ww.load(tmp_path / "model").classify(PICTURES[0]) == model.classify(PICTURES[0])
    finally:
        del FEATURES["corner"]
    with pytest.raises(ww.ModelError, match="uses the feature 'corner'"):
        ww.load(tmp_path / "model")
    with pytest.raises(ww.ArgumentError, match="a name of its own"):
        ww.register_look("gist", corner)


def test_an_interrupt_is_not_swallowed_while_a_network_learns(monkeypatch):
    epoch, raised = AdamOptimizer.iteration_ends, []

    def interrupt_once(*arguments):
        if not raised:
            raised.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        epoch(*arguments)

    monkeypatch.setattr(AdamOptimizer, "iteration_ends", interrupt_once)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ww.Classifier.train(*overlapping([9, 9], 0), features=corner, classifier="network")
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_table_of_probabilities_agrees_with_single_answers(model):
    expected = [[model.classify(each).scores[label] for label in model.labels] for each in UNSEEN[0][::5]]
    np.testing.assert_allclose(model.probabilities(UNSEEN[0][::5]), expected, rtol=1e-9)


def test_a_model_whose_parts_do_not_fit_is_refused(model):
    with pytest.raises(ValueError, match="each class has a margin"):
        replace(model, labels=model.labels[:2], bias=model.bias[:2])


def test_other_processes_give_the_same_answers():
    here = ww.Classifier.train(PICTURES, LABELS, features="hog")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        there = ww.Classifier.train(PICTURES, LABELS, features="hog", executor=executor)
        assert list(there.classify_many(UNSEEN[0], executor=executor)) == list(here.classify_many(UNSEEN[0]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": None}, "a list of their labels"),
        ({"labels": LABELS[1:]}, "24 pictures but 23 labels"),
        ({"labels": ["same"] * 24}, "'same' is the only class"),
        ({"pictures": "."}, "subfolders are its labels"),
        ({"features": []}, "features is empty"),
        ({"features": "hog,nonsense"}, "'nonsense' is not a feature"),
        ({"classifier": "nearest:0"}, "not a classifier: choose from ridge"),
        ({"features": "colour_moments", "classifier": "svm:chi2"}, "colour_moments has negative values"),
        ({"priors": {"across": 1}}, "a positive number for each"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(ww.ArgumentError, match=message):
        ww.Classifier.train(**{"pictures": PICTURES, "labels": LABELS} | change)


def test_real_textures_at_unseen_angles(data):
    model = ww.Classifier.train(data / "brodatz_rotated/train")
    files = sorted((data / "brodatz_rotated/test").rglob("*.png"))
    assert accuracy(model, files, [file.parent.name for file in files]) >= 0.97


@pytest.mark.parametrize("sample", [2000, 100])
def test_groups_keep_near_copies_from_flattering_the_validation(sample, monkeypatch):
    monkeypatch.setattr(dataset, "SAMPLE", sample)
    originals, labels = noise(40, 2)
    pictures = [picture ^ np.uint8(bits) for bits in range(4) for picture in originals]
    options = {"labels": labels * 4, "features": "pixels"}
    assert ww.Classifier.train(pictures, **options).report.accuracy > 0.9
    assert ww.Classifier.train(pictures, **options, groups=[*range(40)] * 4).report.accuracy < 0.7


def test_a_class_in_one_group_has_no_accuracy():
    model = ww.Classifier.train(PICTURES, LABELS, features="hog", groups=LABELS)
    assert model.report.accuracy is None and accuracy(model, *UNSEEN) == 1
    with pytest.raises(ww.ArgumentError, match="groups"):
        ww.Classifier.train(PICTURES, LABELS, groups=[1, 2])


def test_evaluating_counts_the_training_pictures(model, tmp_path, caplog):
    model.save(tmp_path / "model")
    new = write_classes(tmp_path / "new", UNSEEN[0][::6], UNSEEN[1][::6])
    assert evaluate_model(model, new).training_pictures == 0 and "trained on" not in caplog.text
    mixed = write_classes(tmp_path / "mixed", PICTURES[::8] + UNSEEN[0][::6], LABELS[::8] + UNSEEN[1][::6])
    assert evaluate_model(ww.load(tmp_path / "model"), mixed).to_json()["training_pictures"] == 3
    assert "trained on 3 of these 7 pictures" in caplog.text
    assert evaluate_model(replace(model, fingerprints=None), mixed).training_pictures is None
