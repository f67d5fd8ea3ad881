"""The exponential of a vector, for kernels that turn scores into probabilities."""

import math

import numpy as np

from whatwhere.simd import inline
from whatwhere.simd.vector import Vector, convert, floor, maximum, minimum, reinterpret

_LOG2_E = math.log2(math.e)


@inline
def exp(values: Vector) -> Vector:
    """Good to 1e-4, and kept within 2**-60 and 2**60.

    A power of two is its whole part as a float's exponent, times a cubic in the rest.
    """
    power = minimum(maximum(values * _LOG2_E, -60), 60)
    whole = floor(power)
    rest = power - whole
    scale = reinterpret((convert(whole, np.int32) + 127) << 23, np.float32)
    return scale * (((rest * 0.078024 + 0.226067) * rest + 0.695834) * rest + 1)
