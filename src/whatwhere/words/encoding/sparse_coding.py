"""Sparse coding with pooling: each descriptor as a mix of a few atoms, and each atom's largest use in a cell.

Yang, Yu, Gong and Huang, "Linear spatial pyramid matching using sparse coding for image classification",
CVPR 2009. The atoms start as k-means centres, and alternate with the codes in the block coordinate
descent of Mairal, Bach, Ponce and Sapiro, "Online dictionary learning for sparse coding", ICML 2009.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.lazy import cached_property
from whatwhere.learning.assignment import in_batches, summed
from whatwhere.learning.kmeans import find_centres
from whatwhere.learning.lasso import Lasso
from whatwhere.storage.models import expect, expect_array, storable
from whatwhere.validation import check_whole
from whatwhere.words.encoding.descriptors import Described, Size, pictures_of, rows_of, sample
from whatwhere.words.encoding.spatial_pyramid import all_cells, encoded_length, finest_cells, unit_length

_MAX_ATOMS = 4096
_SAMPLES_PER_ATOM = 40
_ROUNDS = 4
_POOLS: dict[str, np.ufunc] = {"max": np.maximum, "mean": np.add}


@storable("sparse codebook")
@dataclass(frozen=True, eq=False)
class SparseCodebook:
    """(K, D) `atoms`, for descriptors that are scaled to length 1."""

    atoms: NDArray[np.float32]
    levels: int = 0
    pooling: str = "max"
    penalty: float = 0.3

    def __post_init__(self) -> None:
        expect_array(self.atoms, np.float32, None, None)
        expect(self.atoms.size and len(self.atoms) <= _MAX_ATOMS, f"there are 1 to {_MAX_ATOMS} atoms")
        _check_settings(len(self.atoms), self.levels, self.pooling, self.penalty)

    @classmethod
    def train(
        cls,
        descriptors: Described | Iterable[Described],
        atoms: int = 512,
        *,
        levels: int = 0,
        pooling: str = "max",
        penalty: float = 0.3,
        seed: int = 0,
    ) -> Self:
        """Learn the atoms from a sample of the descriptors.

        Parameters
        ----------
        descriptors : Features, (N, D) array, or a list of them
        atoms : int
        levels : int
            Of the spatial pyramid.
        pooling : "max" or "mean"
            Of each atom's absolute weights within a cell.
        penalty : float
            In ``|x - c D|^2 / 2 + penalty * sum(|c|)``. More gives fewer atoms a code, and is faster. A code
            has at most 32.
        seed : int
        """
        _check_settings(atoms, levels, pooling, penalty)
        rows = sample(pictures_of(descriptors), atoms * _SAMPLES_PER_ATOM, seed).rows
        units = _unit_rows(rows)
        learned = _unit_rows(find_centres(rows if rows.dtype == np.uint8 else units, atoms))
        for _ in range(_ROUNDS):
            learned = _update_dictionary(learned, units, penalty)
        return cls(learned, levels, pooling, penalty)

    @property
    def length(self) -> int:
        """The number of values in an encoding."""
        return encoded_length(self.levels, len(self.atoms))

    def encode(self, features: Described, size: Size | None = None) -> NDArray[np.float32]:
        """The unit vector of a picture whose ``(width, height)`` is `size`. No descriptors give zeros."""
        rows, count, pool = rows_of(features, self.atoms.shape[1]), len(self.atoms), _POOLS[self.pooling]
        if not len(rows):
            return np.zeros(self.length, np.float32)
        cells, finest = (
            finest_cells(features, size, self.levels),
            np.zeros(4**self.levels * count, np.float32),
        )
        for codes in in_batches(
            lambda batch: self._lasso(_unit_rows(rows[batch])).in_cells(cells[batch], count), len(rows)
        ):
            pool.at(finest, codes.words, np.abs(codes.weights))
        pooled = all_cells(finest, self.levels, pool)
        if self.pooling == "mean":
            pooled /= np.maximum(all_cells(np.bincount(cells, minlength=4**self.levels), self.levels), 1)
        return unit_length(pooled.ravel())

    @cached_property
    def _lasso(self) -> Lasso:
        return Lasso(self.atoms, self.penalty)


def _check_settings(atoms: int, levels: int, pooling: str, penalty: float) -> None:
    check_whole("atoms", atoms, 1, _MAX_ATOMS)
    encoded_length(levels, atoms)
    if pooling not in _POOLS or not 0 < penalty < 1:
        raise ArgumentError(
            f"pooling must be 'max' or 'mean', and penalty between 0 and 1, got {pooling!r}, {penalty}"
        )


def _unit_rows(rows: NDArray) -> NDArray[np.float32]:
    return unit_length(rows.astype(np.float32, copy=False))


def _update_dictionary(
    atoms: NDArray[np.float32], rows: NDArray[np.float32], penalty: float
) -> NDArray[np.float32]:
    """Code the rows, and then update each atom in turn to minimise the error of those codes."""
    lasso, count = Lasso(atoms, penalty), len(atoms)

    def gather(batch: slice) -> NDArray:
        codes = lasso(rows[batch])
        dense = np.zeros((len(rows[batch]), count), np.float32)
        dense[codes.rows, codes.words] = codes.weights
        return codes.sums(np.hstack([dense, rows[batch]]), count)

    (together, targets), atoms = np.hsplit(summed(gather, len(rows)), [count]), atoms.copy()
    for atom in np.flatnonzero(together.diagonal() > 1e-6):
        atoms[atom] += (targets[atom] - np.einsum("i,ij", together[atom], atoms)) / together[atom, atom]
        atoms[atom] = unit_length(atoms[atom])
    return atoms
