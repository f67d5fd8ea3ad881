"""What a comparison's cells add up to, against the same sums in NumPy."""

import numpy as np
import pytest

from whatwhere.geometry import transform_points
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.edge_cells import MARGIN, Cells
from whatwhere.verification.reference_template import ScaledTemplate
from whatwhere.verification.score import evidence_of

SIDE = 10
POSE = np.array([[1.2, 0.3, 40], [-0.2, 0.9, 15], [1e-4, 2e-4, 1]])
TO_REFERENCE = np.array([[2, 0, -7], [0, 3, -11], [0, 0, 1.0]])


@pytest.fixture(params=[(2, 2), (3, 11), (9, 7)])
def comparison(request):
    measures = np.random.default_rng(0).random((8, *request.param), np.float32)
    measures[6:] *= 3
    mask = np.ones(np.multiply(request.param, SIDE) + 2 * MARGIN, bool)
    return Comparison(POSE, ScaledTemplate(TO_REFERENCE, None, mask, SIDE), Cells(*measures))


def has_company(cells):
    shifts = np.where(cells.best_similarity > 0.45, cells.shift_x + 1j * cells.shift_y, np.nan)
    around = np.pad(shifts, 1, constant_values=np.nan)
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return (abs(shifts - neighbours) < 1.2).any(axis=0)


def test_cells_are_weighed_and_summed(comparison):
    cells = comparison.cells
    weights = cells.seen * (cells.detail / 0.3).clip(0, 1) * (0.25 + 1.5 * cells.variety).clip(0, 1)
    votes, loose = np.interp([cells.similarity, cells.best_similarity], [0.25, 0.65], [0, 1])
    assert comparison.agreement == pytest.approx(np.average(votes, weights=weights), abs=1e-4)
    assert comparison.loose_agreement == pytest.approx(np.average(loose, weights=weights), abs=1e-4)
    coherent = weights * has_company(cells) * np.interp(cells.best_similarity, [0.45, 0.75], [0, 1])
    np.testing.assert_allclose(comparison.coherent_support, coherent, atol=1e-6)

    for include_isolated, chosen in (True, cells.best_similarity > 0.45), (False, has_company(cells)):
        correspondences, chosen = comparison.correspondences(include_isolated), chosen & (weights > 0.2)
        np.testing.assert_allclose(
            correspondences[:, :2], np.argwhere(chosen)[:, ::-1] * SIDE + (SIDE - 1) / 2 + MARGIN
        )
        shifts = np.dstack([cells.shift_x, cells.shift_y])[chosen]
        np.testing.assert_allclose(correspondences[:, 2:] - correspondences[:, :2], shifts, atol=1e-6)


def test_points_are_looked_up_in_their_cells(comparison):
    rows, columns = comparison.votes.shape
    places = np.random.default_rng(1).uniform(-1, (columns + 1, rows + 1), (300, 2))
    points = transform_points(POSE @ TO_REFERENCE, places * SIDE + MARGIN - 0.5)
    column, row = np.floor(places).astype(int).T + 1
    votes = np.pad(comparison.votes, 1, constant_values=-1)[row, column]
    np.testing.assert_array_equal(comparison.covers(points), votes >= 0)
    np.testing.assert_array_equal(comparison.explains(points), votes > 0.5)
    assert comparison.explains(comparison.agreeing_points()).all()


def test_breadth_leaves_out_the_best_logo_band_or_border(comparison):
    support = comparison.coherent_support
    rows, columns = support.shape
    boxes = (round(0.45 * rows), round(0.45 * columns)), (2, columns), (rows, 2)
    held = [np.lib.stride_tricks.sliding_window_view(support, box).sum(axis=(2, 3)).max() for box in boxes]
    left = min(support.sum() - max(held), support[1:-1, 1:-1].sum())
    assert evidence_of(comparison, 10).breadth ** 2 == pytest.approx(left, abs=1e-4)


def test_a_case_with_its_banner_leaves_nothing():
    measures = np.ones((8, 11, 9), np.float32)
    measures[4:6, 2:-1, 1:-1] = 0
    template = ScaledTemplate(TO_REFERENCE, None, np.ones((118, 98), bool), SIDE)
    evidence = evidence_of(Comparison(POSE, template, Cells(*measures)), 30)
    assert (evidence.breadth**2, evidence.remainder) == pytest.approx((7, 0))
