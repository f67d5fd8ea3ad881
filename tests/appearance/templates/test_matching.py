from unittest.mock import Mock

import numpy as np
import pytest
from pictures import corners_of, place, project, textured
from scipy import ndimage, signal

from whatwhere.appearance.templates import search as template_search
from whatwhere.appearance.templates.matching import match_template, template_scores
from whatwhere.errors import ArgumentError, ImageError


def grey(seed, width, height):
    return textured(seed, width, height)[..., 1].copy()


def reference_scores(image, template, mask, method):
    def summed(values, weights):
        return signal.correlate(values, weights, "valid")

    image, template, mask = image.astype(float), template.astype(float), mask.astype(float)
    centred = (template - np.average(template, weights=mask)) * mask
    squares, energy = summed(image**2, mask), (centred**2).sum()
    if method == "ssd":
        return 1 - (squares - 2 * summed(image, template * mask) + (template**2 * mask).sum()) / (2 * energy)
    spread = squares - summed(image, mask) ** 2 / mask.sum()
    return np.where(
        spread < mask.sum() - 1e-4, 0, summed(image, centred) / np.sqrt(abs(spread) * energy + 1e-9)
    )


@pytest.mark.parametrize("method", ["ncc", "ssd"])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("size", [(9, 7), (1, 40), (33, 21), (290, 280), (301, 283)])
def test_scores_match_reference(size, masked, method):
    image = grey(0, 301, 283)
    template = np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)
    mask = np.indices(template.shape).sum(axis=0) % 97 != 3 if masked else np.ones(template.shape, bool)
    scores = template_scores(image, template, method, mask=mask if masked else None)
    np.testing.assert_allclose(scores, reference_scores(image, template, mask, method), atol=1e-3)


def test_scores_match_across_blocks_of_tiles():
    image, template = grey(0, 2500, 75), grey(1, 11, 13)
    expected = reference_scores(image, template, np.ones(template.shape), "ncc")
    np.testing.assert_allclose(template_scores(image, template), expected, atol=1e-3)


def test_finds_every_instance_at_its_scale_and_angle():
    scene, template, truth = grey(1, 400, 300), grey(2, 50, 36), []
    for scale, angle, centre in (1, 0, (60.3, 50.6)), (1.5, 0.5, (250, 90.4)), (0.7, -2, (150.7, 220)):
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        truth.append((corners_of(template) - (24.5, 17.5)) @ turn * scale + centre)
        place(scene, template, truth[-1])
    found = match_template(scene, template, scales=(0.7, 1, 1.5), angles=(-2, 0, 0.5))
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    found.sort(key=lambda each: each.box[1])
    np.testing.assert_allclose([each.corners for each in found], truth, atol=0.25)
    np.testing.assert_allclose(project(found[1].transform, corners_of(template)), truth[1], atol=0.25)


def test_slanted_neighbours_are_both_kept():
    scene, bar = grey(1, 200, 200), grey(2, 100, 14)
    for shift in 0, 26:
        place(scene, bar, corners_of(bar) @ np.array([[1, 1], [-1, 1]]) / 2**0.5 + (50 + shift, 50))
    assert len(match_template(scene, bar, angles=np.pi / 4)) == 2


def test_only_ncc_ignores_lighting():
    scene = grey(3, 128, 128)
    template, dim = scene[30:70, 50:90], scene // 3
    assert match_template(dim, template)[0].box == pytest.approx((49.5, 29.5, 89.5, 69.5), abs=0.1)
    assert not match_template(dim, template, "ssd")
    assert len(match_template(scene, template, "ssd", min_score=1)) == 1


def test_transparent_parts_are_ignored():
    scene = textured(4, 128, 128)
    cut_out = np.dstack([scene[20:60, 30:70], np.full((40, 40), 255, np.uint8)])
    cut_out[:25, :30] = 0
    (found,) = match_template(scene, cut_out, min_score=0.999)
    assert found.box[:2] == pytest.approx((29.5, 19.5), abs=0.2)


@pytest.mark.parametrize("method", ["ncc", "ssd"])
@pytest.mark.parametrize("kind", ["smooth", "photo", "noise", "lines", "thin"])
def test_coarse_search_misses_nothing(kind, method, monkeypatch):
    random = np.random.default_rng(5)
    template = {
        "smooth": ndimage.gaussian_filter(grey(6, 100, 100), 3),
        "photo": grey(6, 100, 100).repeat(3, 0).repeat(3, 1)[:96, :96],
        "noise": random.integers(0, 256, (50, 50), np.uint8),
        "lines": np.uint8(255) * (np.outer(*random.random((2, 60)) > 0.1)),
        "thin": grey(6, 100, 3),
    }[kind]
    scene, (height, width) = grey(7, 900, 700).astype(float), template.shape
    for number in range(6):  # at every phase, and with clutter up to about the threshold
        clutter = ndimage.gaussian_filter(random.normal(size=template.shape), 1 + number % 2 * 4)
        y, x = number * 113, number * 155
        scene[y : y + height, x : x + width] = (
            template + clutter / clutter.std() * template.std() * number / 7
        )
    scene = scene.clip(0, 255).astype(np.uint8)
    coarse_search = Mock(wraps=template_search.regions_of)
    monkeypatch.setattr(template_search, "regions_of", coarse_search)
    found = match_template(scene, template, method)
    assert coarse_search.called == (kind in ("smooth", "photo")) or kind == "lines"
    monkeypatch.setattr(template_search, "_FACTORS", ())
    exhaustive = match_template(scene, template, method)
    assert len(exhaustive) >= 4
    np.testing.assert_allclose([each.box for each in found], [each.box for each in exhaustive], atol=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (90, 90)])
def test_nothing_matches_in_flat_or_small_pictures(shape):
    assert not match_template(np.full(shape, 0.4), grey(0, 30, 30), min_score=0.01, scales=(0.01, 1, 1e6))


def test_a_flat_template_is_refused():
    with pytest.raises(ImageError, match="flat"):
        match_template(grey(0, 50, 50), np.full((9, 9), 0.5))


@pytest.mark.parametrize(
    "options", [{"method": "sad"}, {"scales": 0}, {"angles": []}, {"angles": range(10**5)}, {"min_score": 2}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(ArgumentError):
        match_template(grey(0, 50, 50), grey(1, 9, 9), **options)
