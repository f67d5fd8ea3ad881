"""The autoencoder, the GAN and the supervised network."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pictures import textured
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import whatwhere as ww
from whatwhere.categories import looks
from whatwhere.categories.classifier import Classifier
from whatwhere.categories.extractor import Extractor
from whatwhere.categories.learned import Autoencoder, Cnn, Gan, TorchFeature, training
from whatwhere.categories.learned.encoder import centred, square
from whatwhere.categories.looks import Look

pytestmark = pytest.mark.learned
torch = pytest.importorskip("torch", reason="needs whatwhere[learned]")

from devices import devices_used  # noqa: E402

from whatwhere.categories.learned import layers, trainer  # noqa: E402

PHOTOS = [textured(seed, 80 + 9 * seed, 70) for seed in range(8)]
PHOTOS[1] = PHOTOS[1][..., 0]
LABELS = list("abababab")
EACH = pytest.mark.parametrize("kind", [Autoencoder, Gan, Cnn])


def stripes(seed, upright):
    random = np.random.default_rng(seed)
    wave = 128 + 60 * np.sin(np.arange(64) * random.uniform(0.5, 1) + seed)
    return (
        ((wave if upright else wave[:, None]) + random.normal(0, 10, (64, 64))).clip(0, 255).astype(np.uint8)
    )


STRIPES, DIRECTIONS = [stripes(seed, seed % 2) for seed in range(8)], ["flat", "upright"] * 4


@pytest.fixture(autouse=True)
def usual_threads():
    yield
    ww.set_threads(None)


def test_the_arrays_compute_what_pytorch_does():
    random = np.random.default_rng(0)
    network = layers.initialised(layers.encoder, random, torch.device("cpu")).requires_grad_(False)
    for weight in network.parameters():
        weight += torch.from_numpy(random.normal(0, 0.1, weight.shape))
    batch = centred(np.stack([square(photo) for photo in PHOTOS[:2]]))
    tensor = torch.from_numpy(batch).permute(0, 3, 1, 2)
    for maps, depth in zip(layers.frozen(network, tensor).responses(batch), (2, 5, 8), strict=True):
        np.testing.assert_allclose(maps, network[:depth](tensor).permute(0, 2, 3, 1), atol=1e-3)


@pytest.mark.parametrize(("kind", "steps", "share"), [(Autoencoder, 20, 0.7), (Gan, 8, 0.8), (Cnn, 12, 0.3)])
def test_training_lessens_the_loss_of_the_kept_network(kind, steps, share, monkeypatch):
    optimise, seen = trainer.NetworkTrainer.optimise, []

    def watched(self, players, losses, **options):
        seen.append(losses(np.random.default_rng(9))[0].item())
        optimise(self, players, losses, **options)
        seen.append(losses(np.random.default_rng(9))[0].item())

    monkeypatch.setattr(trainer.NetworkTrainer, "optimise", watched)
    trained, untrained = (kind(count).fit(STRIPES, DIRECTIONS).network_ for count in (steps, 0))
    assert seen[1] < share * seen[0]
    assert abs(trained.filters[0] - untrained.filters[0]).max() > 1e-3


@EACH
def test_only_the_seed_decides_and_pytorch_is_left_as_it_was(kind):
    def vectors(threads, seed=0):
        ww.set_threads(threads)
        return kind(2, seed).fit(PHOTOS, LABELS).transform(PHOTOS[:2])

    before, state = torch.get_num_threads(), torch.get_rng_state()
    alone = vectors(1)
    torch.set_num_threads(3)
    try:
        with torch.inference_mode():
            shared = vectors(3)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(shared, alone)
    assert torch.equal(torch.get_rng_state(), state)
    assert abs(vectors(1, seed=1) - alone).max() > 1e-3


def test_pytorch_adds_no_threads_of_its_own_and_progress_is_told():
    before, told = torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        Cnn(2).fit(PHOTOS, LABELS, progress=lambda *step: told.append((*step, torch.get_num_threads())))
    finally:
        torch.set_num_threads(before)
    assert told == [(1, 2, 1), (2, 2, 1)]


@EACH
def test_every_tensor_goes_to_the_device(kind, monkeypatch):
    run, told = trainer.NetworkTrainer.run, []
    monkeypatch.setattr(
        trainer.NetworkTrainer, "run", lambda self, how: run(replace(self, device=torch.device("meta")), how)
    )
    with devices_used() as kinds, pytest.raises(NotImplementedError, match="copy out of meta"):
        kind(1).fit(PHOTOS, LABELS, progress=lambda *step: told.append(step))
    assert told == [(1, 1)] and kinds == {"meta"}


@EACH
def test_awkward_pictures_train_and_describe(kind):
    photo = PHOTOS[0]
    awkward = [photo[:1, :1], photo[:1, :64], np.resize(photo, (5000, 3)), photo * 0]
    vectors = kind(1).fit([photo * 0] * 2, ["a", "b"]).transform(awkward)
    assert vectors.shape == (4, 448) and vectors.dtype == np.float32 and np.isfinite(vectors).all()


def test_a_mirror_image_and_the_form_of_an_array_change_nothing():
    network, photo = Cnn(1).fit(PHOTOS, LABELS).network_, textured(0, 96, 96)
    assert np.linalg.norm(network(photo)) == pytest.approx(1, abs=1e-5)
    np.testing.assert_array_equal(network(np.asfortranarray(photo / 255)), network(photo))
    np.testing.assert_allclose(network(photo[:, ::-1]), network(photo), atol=1e-4)


def test_few_of_many_pictures_are_held_and_a_rare_class_is_among_them(monkeypatch):
    monkeypatch.setattr(training, "_MAX_PICTURES", 20)
    monkeypatch.setattr(trainer.NetworkTrainer, "run", lambda self, how: self)
    tracemalloc.start()
    kept = Cnn().fit([PHOTOS[0]] * 4999 + [PHOTOS[1]], [0] * 4999 + [1]).network_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 and np.bincount(kept.classes).tolist() == [19, 1]
    np.testing.assert_array_equal(kept.pictures[kept.classes == 1][0], square(PHOTOS[1]))
    assert 0.4 < kept.patches(np.random.default_rng(0), 400)[1].float().mean() < 0.6


def test_a_transformer_works_in_a_search_and_a_pickle():
    pipeline = make_pipeline(Cnn(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"cnn__steps": [1]}, cv=2).fit(STRIPES, DIRECTIONS)
    assert pickle.loads(pickle.dumps(search)).predict([stripes(20, 1), stripes(21, 0)]).tolist() == [
        "upright",
        "flat",
    ]


def test_a_classifier_saves_its_networks(tmp_path):
    model = Classifier.train(STRIPES, DIRECTIONS, features="autoencoder:1,gan:1")
    model.save(tmp_path / "model")
    answer = ww.load(tmp_path / "model").classify(stripes(20, 1))
    assert answer.label == "upright" and answer.score == model.classify(stripes(20, 1)).score
    network = model.members[0].look.learned
    with pytest.raises(ValueError, match="shape"):
        replace(network, filters=network.filters[::-1])


def test_no_picture_is_validated_by_a_network_that_knew_its_label(monkeypatch):
    """This stand-in knows by heart the labels that it was taught, and nothing of other pictures."""

    def by_heart(method, images, labels, *others):
        known = {square(image).tobytes(): label for image, label in zip(images, labels, strict=True)}
        return lambda picture: np.eye(3)[known.get(square(picture).tobytes(), 2)]

    monkeypatch.setattr(training, "train", by_heart)
    model = Classifier.train(STRIPES, DIRECTIONS, features="cnn")
    assert model.report.accuracy < 0.8
    vectors = model.members[0].look.matrix(STRIPES)
    assert vectors.argmax(axis=1).tolist() == [0, 1] * 4


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Gan(-1).fit(PHOTOS), "steps must be"),
        (lambda: Gan(1, seed=-1).fit(PHOTOS), "seed must be"),
        (lambda: Gan().fit([]), "needs pictures"),
        (lambda: Gan().fit("photos/"), "a list of images"),
        (lambda: Cnn().fit(PHOTOS), "a label for each"),
        (lambda: Cnn().fit(PHOTOS, LABELS[1:]), "a label for each"),
        (lambda: Cnn().fit(PHOTOS, ["a"] * 8), "two classes"),
        (lambda: Look.fit("cnn", PHOTOS), "labels"),
        (lambda: Look.fit("gan:long", PHOTOS), "a number of steps"),
    ],
)
def test_bad_arguments(attempt, message):
    with pytest.raises(ww.ArgumentError, match=message):
        attempt()


def test_progress_counts_the_steps_of_every_training():
    told = []
    Classifier.train(STRIPES, DIRECTIONS, features="cnn:2", progress=lambda *both: told.append(both))
    total = 8 + 6 * (2 + 8 + 1) + 5 + 1  # reading; six trainings, descriptions and fits; five folds; the end
    assert told == [(done, total) for done in range(1, total + 1)]
    told.clear()
    ww.Gallery(STRIPES, "autoencoder:3", progress=lambda *both: told.append(both))
    assert told == [(done, 20) for done in range(1, 21)]  # 8 pictures twice, 3 steps, the end


def test_a_bare_module_is_a_feature(monkeypatch):
    module = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.AdaptiveAvgPool2d((4, 1)))
    monkeypatch.setitem(looks.FEATURES, "pooled", None)  # so that the name is taken out again afterwards
    del looks.FEATURES["pooled"]
    ww.register_look("pooled", module)
    expected = [TorchFeature(module)(each) for each in STRIPES]
    for feature in module, "pooled":
        np.testing.assert_array_equal(Look.fit(feature, []).matrix(STRIPES), expected)
    np.testing.assert_array_equal(Extractor(module).transform(STRIPES), expected)
    assert Classifier.train(STRIPES, DIRECTIONS, features=module).report.features == {"Sequential": 1}
