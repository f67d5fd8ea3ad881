"""Running a cascade on every window of one pyramid level.

The windows go through the stages together. At first they are runs of neighbours, a vector each, whose
corners take one load. Once few of a run are left, these join a list of lone windows, which are gathered
into full vectors.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.cascade.integrals import sum_table, window_gains
from whatwhere.detectors.cascade.model import CORNERS, Cascade, HaarTests
from whatwhere.detectors.cascade.stages import haar_test, lbp_test, read_run, read_scattered, stage_sum
from whatwhere.errors import ArgumentError
from whatwhere.image.filters.integral import integral
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import (
    LANES,
    count_bits,
    gather,
    lane_bits,
    load,
    lowest_bit,
    scratch,
    splat,
    store,
)

_BAND_PIXELS = 2**16  # scanned at a time, so that their sums stay in the cache
_MAX_GATHERED = LANES // 4  # windows of a run, which are cheaper to gather


class _ScanParameters(NamedTuple):
    """The scalars of one scan. A kernel takes no tuples, so they reach it as an integer array."""

    rows: int  # of windows
    columns: int
    table_rows: int  # with `step` and `pitch`, the shape of one plane of the `sum_table`
    step: int
    pitch: int
    skips: bool
    has_trees: bool
    is_chained: bool


def scan(
    cascade: Cascade, pixels: NDArray[np.uint8], step: int = 1, *, skips: bool = False
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The windows that pass all stages, in reading order.

    Parameters
    ----------
    pixels : (H, W) or (layers, H, W) uint8 ndarray
    step : 1 or 2
        Pixels from one window to the next, across and down.
    skips : bool
        Leave out the window to the right of one that the first stage rejects, as OpenCV does.

    Returns
    -------
    positions : (N, 2) int64 ndarray
        ``x, y`` of each one's top-left pixel.
    margins : (N,) float32 ndarray
        By how much it passed the last stage.
    """
    if step not in (1, 2) or pixels.ndim not in (2, 3) or pixels.dtype != np.uint8:
        raise ArgumentError("a cascade scans grey uint8 pixels, in steps of 1 or 2")
    pixels = pixels[None] if pixels.ndim == 2 else pixels
    if len(pixels) != cascade.layers:
        raise ArgumentError(f"this cascade reads {cascade.layers} layers, got {len(pixels)}")
    (_, height, width), (window_width, window_height) = pixels.shape, cascade.window
    if width < window_width or height < window_height:
        return np.empty((0, 2), np.int64), np.empty(0, np.float32)
    rows = 2 * max(_BAND_PIXELS // (2 * width), window_height)
    scan_band = partial(_scan_band, cascade, pixels, step, skips, rows + window_height - 1)
    positions, margins = zip(*in_parallel(scan_band, range(0, height - window_height + 1, rows)), strict=True)
    return np.concatenate(positions), np.concatenate(margins)


def _scan_band(
    cascade: Cascade, layers: NDArray[np.uint8], step: int, skips: bool, height: int, top: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    integrals = [integral(layer[top : top + height]) for layer in layers]
    tests, pixels, sums = cascade.tests, layers[0, top : top + height], integrals[0]
    table = sum_table(integrals, step, cascade.is_tilted)
    if isinstance(tests, HaarTests):
        run, gains = _scan_haar, window_gains(pixels, sums, table, cascade.window, tests.min_deviation)
    else:
        run, gains = _scan_lbp, np.empty(0, np.float32)
    rows = (pixels.shape[0] - cascade.window[1]) // step + 1
    columns = (pixels.shape[1] - cascade.window[0]) // step + 1
    runs = np.empty((rows * -(-columns // LANES), 2), np.int64)
    places, margins = np.empty(rows * columns + LANES, np.int32), np.empty(rows * columns + LANES, np.float32)
    run_margins = np.zeros((len(runs) * cascade.is_chained, LANES), np.float32)
    nodes = cascade.corners, tests.numbers, cascade.votes, cascade.following
    stages = cascade.stage_ends, cascade.stage_thresholds
    offsets, (_, table_rows, _, pitch) = np.empty(cascade.corners.shape[1:], np.uint32), table.shape
    settings = _ScanParameters(
        rows, columns, table_rows, step, pitch, skips, cascade.has_trees, cascade.is_chained
    )
    work = offsets, runs, run_margins
    count = run(table.reshape(-1), gains, np.array(settings), *nodes, *stages, *work, places, margins)
    order = places[:count].argsort()
    positions = np.empty((count, 2), np.int64)
    y, column = np.divmod(places[order], step * pitch)
    positions[:, 0], positions[:, 1] = step * column, top + y
    return positions, margins[order]


@inline
def _first_lanes(count: int) -> int:
    return (1 << min(count, LANES)) - 1


@inline
def _locate(layout: tuple, corners: NDArray, first: int, end: int, offsets: NDArray) -> None:
    """How far these nodes' corners lie from a window's place."""
    rows, step, columns = layout
    for at in range(first * CORNERS, end * CORNERS, LANES):
        plane, x, y = load(corners[0], at), load(corners[1], at), load(corners[2], at)
        store(offsets, at, ((plane * rows + y) * step + (x & (step - 1))) * columns + (x >> (step - 1)))


@inline
def _skipped(rejected: int, skips_first: int) -> int:
    """The lanes after a rejected one that was not itself skipped. One more bit is for the next run."""
    skipped = skips_first
    for lane in range(LANES):
        skipped |= (rejected & ~skipped & (1 << lane)) << 1
    return skipped


def _scanner(test: Callable, has_gains: bool) -> Callable[..., int]:
    sum_of_run, sum_of_scattered = stage_sum(test(read_run)), stage_sum(test(read_scattered))

    @kernel
    def _scan_windows(
        sums: NDArray,
        gains: NDArray,
        settings: NDArray,
        corners: NDArray,
        numbers: NDArray,
        votes: NDArray,
        following: NDArray,
        stage_ends: NDArray,
        thresholds: NDArray,
        offsets: NDArray,
        runs: NDArray,
        run_margins: NDArray,
        places: NDArray,
        margins: NDArray,
    ) -> int:
        """List the `places` and `margins` of the windows that pass all stages, and return their number.

        `sums` is the flat `sum_table`, `gains` the `window_gains`, and `settings` the `_ScanParameters`. The
        next six arrays are the `Cascade`'s. Three are working memory: the `offsets` of each node's corners,
        the `runs` as a first place and a bit for each live window, and a chained cascade's `run_margins`.
        """
        rows, columns, table_rows, step, pitch = (
            settings[0],
            settings[1],
            settings[2],
            settings[3],
            settings[4],
        )
        skips, has_trees, is_chained = settings[5] != 0, settings[6] != 0, settings[7] != 0
        nodes, margin = (offsets, numbers, votes, following, has_trees), scratch(LANES, np.float32)
        run_count, lone_count, first = 0, 0, 0
        for row in range(rows):
            for column in range(0, columns, LANES):
                place, alive = row * step * step * pitch + column, -1
                if has_gains:
                    alive = lane_bits(load(gains, place) > 0)
                runs[run_count, 0], runs[run_count, 1] = place, alive & _first_lanes(columns - column)
                run_count += runs[run_count, 1] != 0

        for stage in range(len(stage_ends)):
            if run_count + lone_count == 0:
                break
            end, kept = int(stage_ends[stage]), 0
            _locate((table_rows, step, pitch), corners, first, end, offsets)
            store(places, lone_count, splat(np.int32(0)))
            for at in range(0, lone_count, LANES):
                chosen = load(places, at)
                gain = gather(gains, chosen) if has_gains else splat(np.float32(1))
                above = sum_of_scattered(sums, chosen, gain, nodes, first, end) - thresholds[stage]
                if is_chained:
                    above += load(margins, at)
                store(margin, 0, above)
                alive = lane_bits(above >= 0) & _first_lanes(lone_count - at)
                while alive:
                    lane = lowest_bit(alive)
                    places[kept], margins[kept] = places[at + lane], margin[lane]
                    kept, alive = kept + 1, alive & (alive - 1)

            lone_count, kept, place_to_skip = kept, 0, -1
            for run in range(run_count):
                place, entered = runs[run, 0], runs[run, 1]
                gain = load(gains, place) if has_gains else splat(np.float32(1))
                above = sum_of_run(sums, place, gain, nodes, first, end) - thresholds[stage]
                if is_chained:
                    above += load(run_margins[run], 0)
                    store(run_margins[kept], 0, above)
                store(margin, 0, above)
                alive = lane_bits(above >= 0) & entered
                if skips and stage == 0:
                    skipped = _skipped(entered & ~alive, int(place == place_to_skip))
                    alive, place_to_skip = alive & ~skipped, place + LANES * (skipped >> LANES)
                if count_bits(alive) > _MAX_GATHERED and stage < len(stage_ends) - 1:
                    runs[kept, 0], runs[kept, 1] = place, alive
                    kept, alive = kept + 1, 0
                while alive:
                    lane = lowest_bit(alive)
                    places[lone_count], margins[lone_count] = place + lane, margin[lane]
                    lone_count, alive = lone_count + 1, alive & (alive - 1)
            run_count, first = kept, end
        return lone_count

    return _scan_windows


_scan_haar, _scan_lbp = _scanner(haar_test, has_gains=True), _scanner(lbp_test, has_gains=False)
