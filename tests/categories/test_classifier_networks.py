from pathlib import Path

import numpy as np
import pytest
from classes import accuracy, by_angle, by_period
from PIL import Image

import whatwhere as ww
from whatwhere.categories.classifier import STRANGER
from whatwhere.categories.features import fixed_length

NETWORK = "dinov2-small"
EXAMPLES = Path(__file__).parents[2] / "examples" / "objects"


def crops(name, count, seed):
    photo = np.asarray(Image.open(EXAMPLES / f"{name}.jpg").convert("RGB").resize((160, 160)))
    return [
        photo[y : y + 128, x : x + 128] for y, x in np.random.default_rng(seed).integers(0, 32, (count, 2))
    ]


@pytest.fixture(scope="module")
def model(weights):
    pictures = crops("cat", 5, 0) + crops("rocket", 5, 0)
    return ww.Classifier.train(pictures, ["cat"] * 5 + ["rocket"] * 5, neural=True)


def test_the_network_is_a_candidate_and_survives_saving(model, tmp_path):
    assert model.report.candidates[NETWORK] == 1
    model.save(tmp_path / "model")
    [picture] = crops("cat", 1, 1)
    answer = ww.load(tmp_path / "model").classify(picture)
    assert answer.label == "cat" and answer.score > 0.8 and answer.scores == model.classify(picture).scores
    assert model.probabilities([picture])[0, 0] == pytest.approx(answer.score)


def test_strangers_are_rejected_and_get_no_high_score(model):
    strangers = crops("coins", 2, 0) + by_angle(1)[0]
    assert {answer.label for answer in model.classify_many(strangers, reject=0.05)} == {STRANGER}
    assert all(answer.score < 0.6 and answer.label != STRANGER for answer in model.classify_many(strangers))


def test_textures_are_known_at_angles_that_training_never_showed(networks_by_default):
    model = ww.Classifier.train(*by_period(4))
    assert NETWORK in model.report.candidates
    assert accuracy(model, *by_period(2, angle=1.0, seed=1)) == 1
    assert model.classify(crops("cat", 1, 0)[0], reject=0.05).label == STRANGER


def test_without_weights_a_model_opens_and_names_the_remedy(model, lose_weights, tmp_path):
    model.save(tmp_path / "model")
    lose_weights()
    with pytest.raises(ww.WeightsError, match="whatwhere download"):
        ww.load(tmp_path / "model").classify(np.eye(9))


def test_without_weights_training_is_classical(lose_weights, tmp_path, caplog):
    lose_weights()
    ww.Classifier.train(*by_period(2), neural=False).save(tmp_path / "asked")
    assert not caplog.text
    ww.Classifier.train(*by_period(2)).save(tmp_path / "default")
    assert "Going on with the classical features" in caplog.text
    assert (tmp_path / "asked").read_bytes() == (tmp_path / "default").read_bytes()
    for options in {"neural": True}, {"features": NETWORK}:
        with pytest.raises(ww.WeightsError):
            ww.Classifier.train(*by_period(2), **options)
    with pytest.raises(ww.ArgumentError, match="turned off"):
        ww.Classifier.train(*by_period(2), features=NETWORK, neural=False)


def test_margin_and_distance_together_reject_the_share_that_is_asked(networks_by_default, monkeypatch):
    """Three classes are Gaussians in the network's features, and a fourth lies near them."""
    random = np.random.default_rng(0)
    centres = 0.18 * np.eye(4, 24)
    vectors = (centres[:, None] + random.normal(0, 0.03, (4, 400, 24))).reshape(-1, 24).astype(np.float32)
    pictures = np.empty((4, 400, 8, 8, 3), np.uint8)
    pictures[..., 0] = np.arange(4)[:, None, None, None]
    pictures[..., 1], pictures[..., 2] = np.divmod(np.arange(400)[:, None, None], 20)

    def tokens(rgb, layers):
        kind, high, low = rgb[0, 0, 0].tolist()
        vector = np.append(vectors[400 * kind + 20 * high + low], np.float32(1))
        return [np.tile(vector, (1, 2, 1))] * len(layers)

    monkeypatch.setattr(fixed_length, "dino_features", tokens)
    known, new = (list(each.reshape(-1, 8, 8, 3)) for each in np.split(pictures[:3], [100], axis=1))
    model = ww.Classifier.train(known, np.repeat(range(3), 100), features=NETWORK)

    def rejected(images):
        return np.mean([answer.label == STRANGER for answer in model.classify_many(images, reject=0.1)])

    assert rejected(new) == pytest.approx(0.1, abs=0.04)
    assert rejected(list(pictures[3])) > 0.95
