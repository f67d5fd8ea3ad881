"""A Numba or NumPy that lays things out differently is refused before any kernel runs."""

import numba
import numpy as np
import pytest
from llvmlite import ir
from numba.core import callconv, datamodel

from whatwhere.errors import WhatwhereError
from whatwhere.simd import entry
from whatwhere.simd.compiler import compile_kernel
from whatwhere.simd.linking import Signature


def first(values):
    return values[0]


def assert_refused(cause):
    with pytest.raises(WhatwhereError, match=f"numba {numba.__version__}.*{cause}.*install the versions"):
        compile_kernel(first, Signature(((np.dtype("f8"), 1),), float), [])


def test_numba_takes_another_number_of_parameters(monkeypatch):
    fields = entry._Writer.array_fields
    monkeypatch.setattr(entry._Writer, "array_fields", lambda *arguments: fields(*arguments)[1:])
    assert_refused("parameters")


def test_numba_swaps_two_fields_of_one_type(monkeypatch):
    model = datamodel.default_manager[numba.float32[:, ::1]]
    fields = list(model._fields)
    fields[2], fields[3] = fields[3], fields[2]
    monkeypatch.setattr(model, "_fields", tuple(fields))
    assert_refused("array fields")


def test_numba_returns_another_status(monkeypatch):
    monkeypatch.setattr(callconv, "RETCODE_NONE", ir.IntType(32)(-7))
    assert_refused("statuses")


@pytest.mark.parametrize("field", ["DATA", "DIMENSIONS", "DTYPE", "EXTENTS", "FLAGS", "ITEMS", "TYPE"])
def test_a_field_of_an_object_moves(field, monkeypatch):
    monkeypatch.setattr(entry, field, getattr(entry, field) + (-8 if field == "ITEMS" else 8))
    assert_refused("NumPy array")
