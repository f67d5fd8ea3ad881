import numpy as np
import pytest
from pictures import textured
from PIL import Image
from scipy.signal import fftconvolve

from whatwhere.appearance.texture.filter_bank import FilterBank
from whatwhere.appearance.texture.gabor import gabor, gabor_bank
from whatwhere.appearance.texture.leung_malik import leung_malik, leung_malik_bank
from whatwhere.appearance.texture.textons import Textons, textons

GREY = textured(0, 141, 93)[..., 0]


def convolved(grey, kernels):
    padded = np.pad(grey.astype(float), kernels.shape[1] // 2, mode="symmetric")
    return np.dstack([fftconvolve(padded, kernel, "valid") for kernel in kernels])


def stripes(angle, period, seed=0):
    y, x = np.indices((80, 80))
    wave = np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period + seed)
    return (128 + 100 * wave + np.random.default_rng(seed).normal(0, 4, wave.shape)).astype(np.uint8)


@pytest.mark.parametrize(
    ("count", "side", "unit"), [(1, 1, 1), (3, 7, 1), (19, 7, 1), (9, 31, 1j), (2, 131, 1)]
)
@pytest.mark.parametrize("shape", [(93, 141), (40, 141), (2, 5)])
def test_responses_are_convolutions(count, side, unit, shape):
    real, imaginary = np.random.default_rng(0).normal(size=(2, count, side, side)) / side
    kernels, grey = real + unit * imaginary, GREY[: shape[0], : shape[1]]
    np.testing.assert_allclose(FilterBank(kernels).responses(grey), convolved(grey, kernels), atol=0.01)


@pytest.mark.parametrize(
    ("feature", "bank", "step"), [(gabor, gabor_bank, 2), (leung_malik, leung_malik_bank, 1)]
)
def test_features_summarise_the_magnitudes(feature, bank, step):
    magnitudes = abs(convolved(GREY, bank().kernels))
    for taken, tolerance in (magnitudes[::step, ::step], 1e-3), (magnitudes, 0.03):
        expected = np.stack([taken.mean(axis=(0, 1)), taken.std(axis=(0, 1))], axis=1).ravel()
        np.testing.assert_allclose(feature(GREY), expected, rtol=tolerance)


def test_neighbouring_gabor_filters_meet_at_half_their_peak():
    means = gabor(stripes(np.pi / 3, 5))[::2].reshape(4, 6)
    assert means[1, 2] == means.max() == pytest.approx(50, rel=0.1)
    between = gabor(stripes(0, 7.5))[::2].reshape(4, 6)
    assert between[1:3, 0] == pytest.approx([25, 25], rel=0.1)


def test_a_quarter_turn_permutes_leung_and_maliks_filters():
    upright, turned = leung_malik(GREY), leung_malik(np.rot90(GREY))
    np.testing.assert_allclose(
        np.roll(turned[:72].reshape(6, 6, 2), 3, axis=1).ravel(), upright[:72], rtol=2e-3
    )
    np.testing.assert_allclose(turned[72:], upright[72:], rtol=2e-3)


def test_the_texton_map_matches_naive():
    dictionary = Textons.train(GREY, 12)
    responses = convolved(GREY, leung_malik_bank().kernels) / GREY.std()
    lengths = np.linalg.norm(responses, axis=2, keepdims=True)
    responses *= np.log1p(lengths / 0.03) / lengths
    distances = np.linalg.norm(responses[:, :, None] - (dictionary.centres - 30.0) / 10, axis=3)
    found = dictionary.map(GREY)
    assert np.mean(found == distances.argmin(axis=2)) > 0.97
    np.testing.assert_allclose(textons(GREY, dictionary), np.bincount(found.ravel()) / GREY.size, rtol=1e-6)


@pytest.mark.parametrize("trained", [False, True])
def test_textons_tell_textures_apart_in_any_light(trained, tmp_path):
    kinds = [(0, 8), (1, 8), (0, 20), (2, 14)]
    for number, kind in enumerate(kinds):
        Image.fromarray(stripes(*kind)).save(tmp_path / f"{number}.png")
    dictionary = Textons.train(tmp_path, 32) if trained else None
    known = np.array([textons(stripes(*kind), dictionary) for kind in kinds])
    for number, kind in enumerate(kinds):
        overlaps = np.minimum(known, textons(stripes(*kind, seed=1) // 3 + 90, dictionary)).sum(axis=1)
        assert overlaps[number] > 0.7 > np.delete(overlaps, number).max()
