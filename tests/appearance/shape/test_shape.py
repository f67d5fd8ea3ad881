import cv2
import numpy as np
import pytest
from pictures import encoded
from scipy import ndimage
from scipy.spatial import ConvexHull
from silhouettes import blob, drawn, posed
from skimage import measure

from whatwhere.appearance.shape.chain_code import chain_code
from whatwhere.appearance.shape.measures import shape_measures
from whatwhere.appearance.shape.moments import hu_moments, moments
from whatwhere.appearance.shape.outline import outline
from whatwhere.appearance.shape.signature import shape_signature
from whatwhere.appearance.shape.silhouette import silhouette

FIGURE = drawn(posed(blob(0))) > 0
NOISE = np.random.default_rng(0).normal(0, 12, FIGURE.shape)
SPECKS = (NOISE > 25) & ~ndimage.binary_dilation(FIGURE, iterations=3)


@pytest.mark.parametrize(
    "image",
    [
        FIGURE | SPECKS,
        np.asfortranarray(FIGURE),
        np.uint8(FIGURE),
        np.uint8(~FIGURE) * 255,
        FIGURE * 0.3 + 0.6,
        encoded(np.uint8(np.clip(220 - 170 * FIGURE + NOISE, 0, 255)), "JPEG"),
        np.uint8(np.dstack([128 + 3 * NOISE] * 3 + [255 * FIGURE])),
        np.uint8(np.where(FIGURE[..., None], (200, 0, 0), (250, 250, 240))),
    ],
    ids=["specks", "Fortran", "ones", "black on white", "faint", "JPEG", "cut-out", "colour"],
)
def test_the_figure_is_found_in_every_form(image):
    np.testing.assert_array_equal(silhouette(image), FIGURE)


def test_a_mask_hides_a_larger_part_and_its_edge_is_the_border():
    picture = np.hstack([np.uint8(~FIGURE) * 200, np.zeros((201, 500), np.uint8)])
    mask = np.indices(picture.shape)[1] < 201
    np.testing.assert_array_equal(silhouette(picture, mask=mask)[:, :201], FIGURE)
    np.testing.assert_array_equal(silhouette(picture == 0, mask=mask)[:, :201], FIGURE)


@pytest.mark.parametrize("shape", [(1, 70), (70, 1), (9, 32), (33, 64), (41, 97), (150, 200)])
@pytest.mark.parametrize("density", [0.3, 0.45, 0.8])
def test_ragged_figures_agree_with_peers(shape, density):
    pixels = np.random.default_rng(1).random(shape) < density
    labels, figure = ndimage.label(pixels, np.ones((3, 3)))[0], silhouette(pixels)
    assert figure.sum() == np.bincount(labels[pixels]).max()
    np.testing.assert_array_equal(figure, labels == labels[figure][0])

    (contour,), _ = cv2.findContours(np.uint8(figure), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    np.testing.assert_array_equal(outline(pixels), np.roll(contour[::-1, 0], 1, axis=0))
    ours, theirs = moments(pixels), cv2.moments(np.uint8(figure))
    for p, q in (2, 0), (1, 1), (0, 3), (2, 1):
        expected = [theirs[f"{kind}{p}{q}"] for kind in ("m", "mu", "nu")]
        np.testing.assert_allclose(
            [ours.raw[p, q], ours.central[p, q], ours.normalised[p, q]], expected, 1e-6, 1e-6
        )
    np.testing.assert_allclose(hu_moments(pixels), cv2.HuMoments(theirs).ravel(), 1e-5, 1e-20)

    corners = (np.argwhere(figure)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]).reshape(-1, 2)
    assert shape_measures(pixels).solidity == pytest.approx(figure.sum() / ConvexHull(corners).volume)
    turns = np.diff(plain := chain_code(pixels, normalised=False), append=plain[:1]) % 8
    twice = bytes(turns) * 2
    assert bytes(chain_code(pixels)) == min(
        (twice[at : at + len(turns)] for at in range(len(turns))), default=b""
    )


@pytest.mark.parametrize("angle", [0, 0.4, -1.1])
def test_measures_of_an_ellipse(angle):
    circle = np.exp(2j * np.pi * np.arange(400) / 400)
    pixels = drawn(posed(circle.real + 0.5j * circle.imag, angle))
    ours, region = shape_measures(pixels), measure.regionprops(pixels)[0]
    assert (ours.area, ours.extent, *ours.centroid[::-1]) == pytest.approx(
        (region.area, region.extent, *region.centroid)
    )
    assert (ours.length, ours.width, ours.eccentricity) == pytest.approx(
        (region.axis_major_length, region.axis_minor_length, region.eccentricity), 1e-3
    )
    assert ours.orientation == pytest.approx(angle, abs=0.01)
    assert (ours.perimeter, ours.elongation, ours.circularity) == pytest.approx(
        (4.844 * 90 + np.pi, 2, 0.841), 0.02
    )


def test_chain_code_of_a_triangle_and_of_quarter_turns():
    assert chain_code(np.tri(3, dtype=bool), normalised=False).tolist() == [7, 7, 4, 4, 2, 2]
    np.testing.assert_array_equal(chain_code(np.rot90(FIGURE)), chain_code(FIGURE))


@pytest.mark.parametrize("mirror", [False, True])
def test_the_signature_finds_each_shape_in_another_pose(mirror):
    known = np.array([shape_signature(drawn(posed(blob(seed)))) for seed in range(8)])
    for seed in range(8):
        distances = np.linalg.norm(
            known - shape_signature(drawn(posed(blob(seed), seed + 0.5, 60, mirror))), axis=1
        )
        assert distances[seed] < 0.6 * np.delete(distances, seed).min()


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 64), (5000, 3), (32, 32)])
@pytest.mark.parametrize("value", [True, False, np.uint8(255), np.uint8(99)])
def test_odd_pictures_give_valid_results(shape, value):
    picture = np.full(shape, value)
    assert shape_measures(picture).area == (picture.size if value is True else 0)
    assert len(chain_code(picture)) <= len(outline(picture))
    for feature in moments, hu_moments, shape_measures, shape_signature:
        vector = np.asarray(feature(picture))
        assert (vector.dtype, vector.shape) == (np.float32, np.asarray(feature(FIGURE)).shape)
        assert np.isfinite(vector).all()
