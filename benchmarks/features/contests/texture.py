"""Texture features. Peers that filter get their kernels, and the spectra of those, for nothing."""

from functools import cache

import cv2
import numpy as np
from scipy import fft
from skimage.feature import graycomatrix, local_binary_pattern

from features.contests import Contest
from whatwhere.appearance.texture.cooccurrence import ANGLES, cooccurrence
from whatwhere.appearance.texture.filter_bank import FilterBank
from whatwhere.appearance.texture.fractal import fractal_dimension
from whatwhere.appearance.texture.gabor import gabor, gabor_bank
from whatwhere.appearance.texture.gist import gist
from whatwhere.appearance.texture.haar_wavelets import haar_transform, haar_wavelets
from whatwhere.appearance.texture.haralick import haralick
from whatwhere.appearance.texture.lbp import lbp, lbp_codes
from whatwhere.appearance.texture.leung_malik import leung_malik, leung_malik_bank
from whatwhere.appearance.texture.textons import Textons, textons


def skimage_lbp(grey):
    codes = (local_binary_pattern(grey, 8 * radius, radius, "uniform") for radius in (1, 2, 3))
    return [np.bincount(each.astype(np.uint8).ravel(), minlength=26) / grey.size for each in codes]


def _mahotas_haralick(grey):
    import mahotas

    return mahotas.features.haralick(grey, return_mean_ptp=True)


def _mahotas_haar(grey):
    import mahotas

    values, details = grey.astype(np.float32), []
    for _ in range(4):
        height, width = (side // 2 for side in values.shape)
        bands = mahotas.haar(values[: 2 * height, : 2 * width], inline=True)
        values = bands[:height, :width]
        details += [bands[height:, :width], bands[:height, width:], bands[height:, width:]]
    return details


def _pywavelets_haar(grey):
    import pywt

    return [band for level in pywt.wavedec2(grey.astype(np.float32), "haar", level=4)[1:] for band in level]


def _energies(transform):
    return lambda grey: [cv2.norm(band) / band.size**0.5 for band in transform(grey)]


def _opencv_fractal(grey):
    low, high, side, counts = grey, grey, 1, []
    while 2 * side <= max(8, min(grey.shape) // 8):
        box = np.ones((3, 3) if side == 1 else (2, 2), np.uint8)
        low, high = (
            cv2.erode(low, box, anchor=(0, 0))[::2, ::2],
            cv2.dilate(high, box, anchor=(0, 0))[::2, ::2],
        )
        side *= 2
        if side >= 4:
            counts.append(cv2.mean(high - low)[0] / side**3)
    return -np.polyfit(np.arange(len(counts)), np.log2(counts), 1)[0]


def _opencv_responses(grey, bank):
    values = grey.astype(np.float32)
    for kernel in bank.kernels:
        parts = [kernel.real, kernel.imag] if np.iscomplexobj(kernel) else [kernel]
        found = [cv2.filter2D(values, -1, part[::-1, ::-1], borderType=cv2.BORDER_REFLECT) for part in parts]
        yield cv2.magnitude(*found) if len(found) == 2 else found[0]


@cache
def _spectra(bank, shape):
    return (fft.fft2 if np.iscomplexobj(bank.kernels) else fft.rfft2)(bank.kernels, shape)


def _scipy_responses(grey, bank):
    reach, is_complex = bank.kernels.shape[1] - 1, np.iscomplexobj(bank.kernels)
    padded = np.pad(grey, reach // 2, "symmetric").astype(np.float32)
    shape = tuple(fft.next_fast_len(side, real=True) for side in padded.shape)
    spectrum = (fft.fft2 if is_complex else fft.rfft2)(padded, shape)
    for transfer in _spectra(bank, shape):
        response = (fft.ifft2 if is_complex else fft.irfft2)(spectrum * transfer, shape, overwrite_x=True)
        yield response[reach : len(padded), reach : padded.shape[1]]


def _tiles(grey):
    """A large picture in parts, which is faster and saves gigabytes."""
    return [
        grey[y : y + 500, x : x + 800] for y in range(0, len(grey), 500) for x in range(0, grey.shape[1], 800)
    ]


def _filter_peers(bank, summarise):
    return {
        "OpenCV": lambda grey: [summarise(_opencv_responses(tile, bank())) for tile in _tiles(grey)],
        "SciPy": lambda grey: [summarise(_scipy_responses(tile, bank())) for tile in _tiles(grey)],
    }


def _statistics(responses):
    return [cv2.meanStdDev(np.abs(response)) for response in responses]


_CENTRES = np.random.default_rng(0).normal(size=(97, 48)).astype(np.float32)


def _texton_histogram(responses):
    responses = np.array(list(responses)).reshape(48, -1)
    counts, halves = 0, np.square(_CENTRES).sum(axis=1) / 2
    for start in range(0, responses.shape[1], 4096):
        block = responses[:, start : start + 4096]
        lengths = np.linalg.norm(block, axis=0) + 1e-9
        scores = (block * (np.log1p(lengths / 0.03) / lengths)).T @ _CENTRES.T - halves
        counts += np.bincount(scores.argmax(axis=1), minlength=len(_CENTRES))
    return counts


@cache
def _gist_gains():
    frequencies = fft.fftfreq(256) + 1j * fft.fftfreq(256)[:, None]
    return np.float32(
        [
            np.exp(-3.5 * (abs(frequencies) * 1.85**scale / 0.3 - 1) ** 2)
            * np.exp(-2 * np.pi * np.angle(frequencies * np.exp(-1j * np.pi * turn / 8)) ** 2)
            for scale, turn in np.ndindex(4, 8)
        ]
    ), np.float32(0.5 ** (abs(frequencies[:, :129]) * 224 / 4) ** 2)


def _scipy_gist(grey):
    gains, low_pass = _gist_gains()
    square = cv2.normalize(
        cv2.resize(grey, (224, 224), interpolation=cv2.INTER_AREA), None, 0, 255, cv2.NORM_MINMAX
    )
    light = np.log1p(np.pad(square, 16, "symmetric"), dtype=np.float32)
    light -= fft.irfft2(fft.rfft2(light) * low_pass)
    light /= 0.2 + np.sqrt(abs(fft.irfft2(fft.rfft2(light**2) * low_pass)))
    spectrum = fft.fft2(light)
    magnitudes = (abs(fft.ifft2(spectrum * gain, overwrite_x=True)[16:-16, 16:-16]) for gain in gains)
    return [cv2.resize(each, (4, 4), interpolation=cv2.INTER_AREA) for each in magnitudes]


_BANK = FilterBank(leung_malik_bank().kernels[:16])
_HAAR_PEERS = {"mahotas": _mahotas_haar, "PyWavelets": _pywavelets_haar}

CONTESTS = [
    Contest("lbp", lbp, {"scikit-image": skimage_lbp}, target="10x"),
    Contest(
        "lbp_codes",
        lbp_codes,
        {"scikit-image": lambda grey: local_binary_pattern(grey, 8, 1, "uniform")},
        target="10x",
    ),
    Contest(
        "cooccurrence",
        cooccurrence,
        {"scikit-image": lambda grey: graycomatrix(grey >> 4, [1], ANGLES, 16, symmetric=True, normed=True)},
    ),
    Contest("haralick", haralick, {"mahotas": _mahotas_haralick}, target="3x"),
    Contest("fractal_dimension", fractal_dimension, {"OpenCV": _opencv_fractal}),
    Contest("haar_transform", haar_transform, _HAAR_PEERS),
    Contest("haar_wavelets", haar_wavelets, {name: _energies(peer) for name, peer in _HAAR_PEERS.items()}),
    Contest("gist", gist, {"SciPy": _scipy_gist}),
    Contest("gabor", gabor, _filter_peers(gabor_bank, _statistics)),
    Contest("leung_malik", leung_malik, _filter_peers(leung_malik_bank, _statistics)),
    Contest("textons", textons, _filter_peers(leung_malik_bank, _texton_histogram)),
    Contest("Textons.train", lambda grey: Textons.train([grey], 32), {}),
    Contest("FilterBank.responses", _BANK.responses, _filter_peers(lambda: _BANK, list)),
]
