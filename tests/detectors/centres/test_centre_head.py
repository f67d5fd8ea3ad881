import numpy as np
import pytest
from boxed import overlap

from whatwhere.detectors.centres.exemplars import Exemplars
from whatwhere.detectors.centres.features import CHANNELS, FeatureMap
from whatwhere.detectors.centres.head import Example, Head, fit, forward, gradients
from whatwhere.learning.blas import serial_blas
from whatwhere.progress import ProgressTracker

NOTHING = np.empty((0, 4))


def example(seed, ignored=NOTHING):
    """Noise, in which the cells of one box stand out in the channel of its class."""
    random = np.random.default_rng(seed)
    (x, y), (width, height), number = random.integers(0, 5, 2), random.integers(2, 5, 2), seed % 2
    features = random.normal(0, 0.1, (9, 10, 16)).astype(np.float32)
    features[y : y + height, x : x + width, number::2] += 1
    box = np.array([[x, y, x + width, y + height]], float)
    return Example.of(features, box, np.array([number]), ignored, 2), box[0]


@pytest.fixture(scope="module")
def head():
    with serial_blas(with_scipy=False):
        return fit([example(seed)[0] for seed in range(60)], 500, 0, ProgressTracker())


def test_the_network_is_the_convolutions_that_it_claims(head):
    features, (first, bias, *middle, last, last_bias) = example(0)[0].features, head.parameters
    hidden = np.maximum(features @ first + bias, 0)
    for matrix, offsets, dilation in zip(middle[::2], middle[1::2], (1, 2, 4), strict=True):
        sums = np.zeros_like(hidden) + offsets
        for row, column, down, across in np.ndindex(9, 10, 3, 3):
            y, x = row + (down - 1) * dilation, column + (across - 1) * dilation
            if 0 <= y < 9 and 0 <= x < 10:
                sums[row, column] += hidden[y, x] @ matrix.reshape(3, 3, 48, 48)[down, across]
        hidden = hidden + np.maximum(sums, 0)
    expected = (hidden @ last + last_bias).reshape(90, 6)
    np.testing.assert_allclose(forward(head.parameters, features)[0], expected, atol=1e-3)


def test_gradients_equal_finite_differences(head):
    own, random = example(99, np.array([[6.0, 6, 10, 9]]))[0], np.random.default_rng(0)
    assert not own.counted.all()

    def loss(parameters):
        outputs = forward(parameters, own.features)[0]
        errors, logits = abs(outputs[:, :4] - own.sides), outputs[:, 4:]
        huber = np.where(errors < 0.1, 5 * errors**2, errors - 0.05)
        entropy = (np.logaddexp(0, logits) - own.centres * logits) * own.counted
        return 2 * (huber * own.side_weights).sum() + entropy.sum()

    parameters = [each.astype(float) for each in head.parameters]
    for at, gradient in enumerate(gradients(parameters, own)):
        step = random.normal(0, 1e-7, gradient.shape)
        moved = [each + step if number == at else each for number, each in enumerate(parameters)]
        assert loss(moved) - loss(parameters) == pytest.approx((gradient * step).sum(), rel=0.01)


def test_it_learns_classes_and_boxes_of_unseen_grids(head):
    for seed in range(100, 110):
        own, box = example(seed)
        logits, boxes = head.predict(own.features)
        cell, number = np.unravel_index(logits.argmax(), logits.shape)
        assert number == seed % 2
        assert overlap(boxes[cell], box) > 0.5


def test_a_damaged_head_is_refused(head):
    for parameters in head.parameters[:-2], (head.parameters[0] * np.nan, *head.parameters[1:]):
        with pytest.raises(ValueError, match=r"expected|zip"):
            Head(parameters)


def test_an_embedding_is_the_mean_of_the_middle_of_its_box():
    features = np.random.default_rng(0).normal(size=(12, 8, CHANNELS)).astype(np.float32)
    mean = features[3:9, 2:5, CHANNELS // 2 :].mean(axis=(0, 1))
    (found,) = FeatureMap(features, np.array([0, 0, 8, 12])).embeddings(np.array([[1.0, 1, 6, 11]]))
    np.testing.assert_allclose(found, mean / np.linalg.norm(mean), atol=1e-5)


def test_exemplars_are_compared_only_with_those_of_other_pictures():
    embeddings = np.zeros((4, 384), np.float32)
    embeddings[:2, 0], embeddings[2:, :2] = 1, (0.6, 0.8)
    exemplars = Exemplars.of(embeddings, np.array([0, 0, 1, 1]))
    assert exemplars.min_similarity == pytest.approx(0.6)
    like, unlike = exemplars.costs(np.eye(384, dtype=np.float32)[[1, 2]])
    assert like == 0 < unlike
