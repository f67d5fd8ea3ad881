import cv2
import numpy as np
import pytest
from pictures import textured

from whatwhere.appearance.gradient.edge_histograms import edge_directions, edge_histogram
from whatwhere.errors import ArgumentError

PICTURE = textured(0, 331, 243)[..., 1]


def naive_edge_histogram(pixels, blocks):
    side = max(int((pixels.size / blocks) ** 0.5 / 2), 1)
    rows, columns = (length // (2 * side) for length in pixels.shape)
    filters = np.array(
        [[1, -1, 1, -1], [1, 1, -1, -1], [2**0.5, 0, 0, -(2**0.5)], [0, 2**0.5, -(2**0.5), 0], [2, -2, -2, 2]]
    )
    counts = np.zeros((4, 4, 6))
    for row, column in np.ndindex(rows, columns):
        block = pixels[2 * side * row :, 2 * side * column :][: 2 * side, : 2 * side]
        responses = abs(filters @ block.reshape(2, side, 2, side).mean(axis=(1, 3)).ravel()).round(8)
        kind = responses.argmax() if responses.max() > 11 else 5
        counts[(4 * row + 2) // rows, (4 * column + 2) // columns, kind] += 1
    return (counts[..., :5] / np.maximum(counts.sum(axis=2, keepdims=True), 1)).ravel()


@pytest.mark.parametrize(("width", "blocks"), [(331, 1100), (331, 64), (37, 1100), (7, 100)])
def test_edge_histogram_matches_the_definition(width, blocks):
    pixels = PICTURE[:, :width]
    np.testing.assert_allclose(
        edge_histogram(pixels, blocks=blocks), naive_edge_histogram(pixels, blocks), atol=1e-6
    )


@pytest.mark.parametrize("bins", [7, 36, 360])
def test_edge_directions_match_opencvs_gradients(bins):
    dx, dy = (cv2.Scharr(PICTURE, cv2.CV_64F, *order)[1:-1, 1:-1] / 32 for order in [(1, 0), (0, 1)])
    directions = (np.arctan2(dy, dx)[np.hypot(dx, dy) > 10] / np.pi + 0.5) * bins
    expected = np.bincount(np.floor(directions + 0.5 - 1e-9).astype(int) % bins, minlength=bins) / len(
        directions
    )
    np.testing.assert_allclose(edge_directions(PICTURE, bins=bins), expected, atol=0.001)


@pytest.mark.parametrize(("degrees", "kind"), [(90, 0), (0, 1), (135, 2), (45, 3)])
def test_stripes_fall_into_their_bins(degrees, kind):
    y, x = np.indices((240, 320))
    angle = np.radians(degrees)
    stripes = 0.5 + 0.5 * np.sin((y * np.cos(angle) - x * np.sin(angle)) / 5)
    assert edge_directions(stripes)[degrees // 5] > 0.95
    assert (edge_histogram(stripes).reshape(16, 5).argmax(axis=1) == kind).all()


def test_a_quarter_turn_rolls_the_directions():
    np.testing.assert_allclose(
        edge_directions(np.rot90(PICTURE)), np.roll(edge_directions(PICTURE), 18), atol=1e-3
    )


@pytest.mark.parametrize("feature", [edge_directions, edge_histogram])
def test_hidden_pixels_have_no_effect(feature):
    y, x = np.indices(PICTURE.shape)
    mask = np.hypot(x - 150, y - 120) < 100
    expected = feature(PICTURE, mask=mask)
    assert abs(expected - feature(PICTURE)).max() > 0.002
    np.testing.assert_array_equal(feature(np.where(mask, PICTURE, PICTURE[::-1]), mask=mask), expected)
    np.testing.assert_array_equal(feature(np.dstack([PICTURE, mask * np.uint8(255)])), expected)
    assert not feature(PICTURE, mask=np.zeros_like(mask)).any()


@pytest.mark.parametrize(("feature", "length"), [(edge_directions, 36), (edge_histogram, 80)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (64, 2), (5000, 3), (32, 32)])
def test_flat_pictures_of_any_size_give_zeros(feature, length, shape):
    for mask in None, np.ones(shape, bool):
        np.testing.assert_array_equal(
            feature(np.full(shape, 0.3), mask=mask), np.zeros(length, "f4"), strict=True
        )


@pytest.mark.parametrize(
    ("feature", "bad"),
    [
        (edge_directions, {"bins": 0}),
        (edge_directions, {"min_slope": -1}),
        (edge_histogram, {"blocks": 1.5}),
        (edge_histogram, {"threshold": np.nan}),
    ],
)
def test_bad_arguments_are_refused(feature, bad):
    with pytest.raises(ArgumentError):
        feature(PICTURE, **bad)
