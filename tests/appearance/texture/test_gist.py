import numpy as np
import pytest
from pictures import textured
from scipy import ndimage

from whatwhere.appearance.texture.gist import gist


def naive_gist(square):
    size, margin = len(square), len(square) // 14
    light = np.log1p((square - float(square.min())) * 255 / np.ptp(square))
    sigma = size * np.sqrt(2 * np.log(2)) / (2 * np.pi * 4)
    light -= ndimage.gaussian_filter(light, sigma)
    light /= 0.2 + np.sqrt(ndimage.gaussian_filter(light**2, sigma))
    spectrum = np.fft.fft2(np.pad(light, margin, mode="symmetric"))
    u, v = np.meshgrid(*[np.fft.fftfreq(len(spectrum))] * 2)
    cells = []
    for scale, direction in np.ndindex(4, 8):
        turn = (np.arctan2(v, u) - direction * np.pi / 8 + np.pi) % (2 * np.pi) - np.pi
        gain = np.exp(-3.5 * (np.hypot(u, v) / (0.3 / 1.85**scale) - 1) ** 2 - 2 * np.pi * turn**2)
        magnitude = abs(np.fft.ifft2(spectrum * gain))[margin:-margin, margin:-margin]
        cells.append(magnitude.reshape(4, size // 4, 4, size // 4).mean(axis=(1, 3)))
    return np.ravel(cells)


@pytest.mark.parametrize(("size", "tolerance"), [(112, 0.03), (224, 0.015)])
def test_gist_matches_the_plain_transform(size, tolerance):
    square = textured(1, size, size)[..., 0]
    expected = naive_gist(square)
    assert np.linalg.norm(gist(square, size) - expected) < tolerance * np.linalg.norm(expected)


def test_stripes_show_in_their_scale_direction_and_cell():
    picture = np.full((224, 224), 128.0)
    picture[56:112, 168:] += 100 * np.sin(2 * np.pi * 0.3 / 1.85 * np.arange(56))[:, None]
    assert np.unravel_index(gist(picture.astype(np.uint8)).argmax(), (4, 8, 4, 4)) == (1, 4, 1, 3)


def test_size_and_contrast_matter_little():
    picture = textured(2, 300, 260)[..., 0] // 2
    changed = gist(2 * picture.repeat(3, axis=0).repeat(3, axis=1))
    assert np.linalg.norm(changed - gist(picture)) < 0.12 * np.linalg.norm(changed)


def test_masked_cells_are_zero():
    mask = np.zeros((90, 120), bool)
    mask[:, :60] = True
    cells = gist(textured(3, 120, 90), mask=mask).reshape(32, 4, 4)
    assert cells[..., :2].all() and not cells[..., 2:].any()
