"""The vector operations that kernels are written in.

These are declarations: they have a meaning inside a kernel only, and `lowering` gives each its
instructions. That split lets a process run cached kernels without importing Numba.

A vector fills one register: `LANES` 32-bit values, `SHORT_LANES` 16-bit ones or `BYTE_LANES` bytes. The
operators ``+ - * / & | ^ << >> ~``, `abs` and the comparisons work lane by lane. Integers wrap around. A
scalar beside a vector takes the vector's type, so literals never widen anything. Comparisons give masks.

Indices are flat offsets into a C-contiguous array of any shape, and are never negative.
"""

from typing import Any, TypeAlias

from numpy.typing import DTypeLike, NDArray

from whatwhere.simd.target import TARGET

Vector: TypeAlias = Any
Mask: TypeAlias = Any

LANES = TARGET.register_bytes // 4
SHORT_LANES = 2 * LANES
BYTE_LANES = 4 * LANES
#: How many blocks of 16 bytes a register has. Bytes move cheaply within a block only.
BLOCKS = BYTE_LANES // 16

#: Whether `dot_add` sums in 32 bits. Otherwise a lane's total must stay below 2**16.
WIDE_DOT = TARGET.has("avx512vnni") or TARGET.has("dotprod")


def load(array: NDArray, index: int, dtype: DTypeLike | None = None) -> Vector:
    """A register of consecutive elements, converted to `dtype` if that is given."""


def store(array: NDArray, index: int, values: Vector) -> None:
    """Write every lane, converted to the array's type."""


def prefetch(array: NDArray, index: int) -> None:
    """Ask for an element to be brought into the cache. Any index is safe."""


def gather(array: NDArray, indices: Vector, dtype: DTypeLike | None = None) -> Vector:
    """One element a lane. A wider `dtype` reads the bytes of several neighbours at once."""


def load_blocks(array: NDArray, offsets: NDArray, at: int, shift: int = 0) -> Vector:
    """A register whose k-th block of 16 bytes is read from ``array[offsets[at + k] + shift:]``."""


def splat(value: Any) -> Vector:
    """`value` in every lane. Its type, such as ``np.float32(0)``, decides the vector's."""


def lane_numbers() -> Vector:
    """0, 1, 2 and so on, as int32."""


def convert(values: Vector, dtype: DTypeLike) -> Vector:
    """The same lanes in another type. Floats are cut towards zero, and a mask gives 0 or 1."""


def reinterpret(values: Vector, dtype: DTypeLike) -> Vector:
    """The same bytes as lanes of another type."""


def even_lanes(a: Vector, b: Vector) -> Vector:
    """Lanes 0, 2, 4 and so on of `a`, then those of `b`."""


def odd_lanes(a: Vector, b: Vector) -> Vector:
    """Lanes 1, 3, 5 and so on of `a`, then those of `b`."""


def interleaved(a: Vector, b: Vector) -> Vector:
    """``a[0], b[0], a[1], b[1]`` and so on, in twice as many lanes."""


def joined(a: Vector, b: Vector) -> Vector:
    """The lanes of `a`, then those of `b`."""


def look_up(table: Vector, indices: Vector) -> Vector:
    """For each byte of `indices`, that byte of the same block of `table`: 0 to 15, or 128 for a zero."""


def low_half(values: Vector) -> Vector:
    """The first half of the lanes."""


def high_half(values: Vector) -> Vector:
    """The second half of the lanes."""


def minimum(a: Vector, b: Vector) -> Vector:
    """The smaller of each pair, or `b` where either is NaN."""


def maximum(a: Vector, b: Vector) -> Vector:
    """The larger of each pair, or `b` where either is NaN."""


def where(mask: Mask, then: Vector, otherwise: Vector) -> Vector:
    """`then` in the lanes that `mask` sets, and `otherwise` in the rest."""


def sqrt(values: Vector) -> Vector:
    """The square root of each lane."""


def floor(values: Vector) -> Vector:
    """Each lane rounded down, still as a float."""


def running_sum(values: Vector) -> Vector:
    """In each lane, the sum of it and those before it."""


def last_lane(values: Vector) -> Any:
    """The value in the last lane."""


def lane_max(values: Vector) -> Any:
    """The largest of all lanes, none of which is NaN."""


def lane_sum(values: Vector) -> Any:
    """The sum of all lanes, in their own type."""


def lane_bits(mask: Mask) -> Any:
    """The mask as an integer, lane 0 in the lowest bit. Zero when no lane is set."""


def lowest_bit(bits: int) -> Any:
    """The position of the lowest set bit of a non-zero integer."""


def count_bits(bits: Any) -> Any:
    """How many bits are set in an integer, or in each lane of a vector."""


def times_fraction(values: Vector, fraction: Vector) -> Vector:
    """``values * fraction / 2**15``, rounded half up, for int16 lanes and a non-negative fraction."""


def pair_dot(a: Vector, b: Vector) -> Vector:
    """``a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]`` of int16 lanes, as half as many int32 ones."""


def dot_add(partial: Vector, a: Vector, b: Vector) -> Vector:
    """Add to each int32 lane the dot product of its four bytes in `a` and in `b`, all within 0..127.

    The sums are in a form of the CPU's choosing: start from zero, and read them with `dot_total`.
    """


def dot_total(partial: Vector) -> Vector:
    """The int32 sums that `dot_add` has gathered. See `WIDE_DOT` for their limit."""


def scratch(count: int, dtype: DTypeLike) -> Any:
    """An uninitialised array on the stack, valid in the calling function. `count` is a constant."""
