"""Teaches Numba the operations of `vector`: the type of each, and its LLVM instructions.

Nearly all are portable LLVM, which picks each CPU's instructions itself. The exceptions are in
`instructions`.
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from whatwhere.simd import instructions, vector
from whatwhere.simd.instructions import I32, I64, call_intrinsic, fill, pick
from whatwhere.simd.target import CHECKS_BOUNDS, TARGET


class VectorType(types.Type):  # type: ignore[misc]
    """`lanes` values of one number type. With booleans it is a mask."""

    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype = dtype
        self.lanes = lanes or 8 * TARGET.register_bytes // dtype.bitwidth
        super().__init__(f"{dtype}x{self.lanes}")

    @property
    def llvm(self) -> ir.VectorType:
        if isinstance(self.dtype, types.Float):
            return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        return ir.VectorType(ir.IntType(getattr(self.dtype, "bitwidth", 1)), self.lanes)

    @property
    def kind(self) -> str:
        """As NumPy names it: float, signed integer or unsigned."""
        if isinstance(self.dtype, types.Float):
            return "f"
        return "i" if getattr(self.dtype, "signed", False) else "u"


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, numba_type.llvm)


class _Call:
    """One use of an operation, while its instructions are being written."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def scalar(self, position: int, wanted: Any) -> ir.Value:
        return self.context.cast(self.builder, self.values[position], self.types[position], wanted)

    def vector(self, position: int, wanted: VectorType) -> ir.Value:
        """An argument as a vector, repeated if it is a scalar."""
        if self.types[position] == wanted:
            return self.values[position]
        return fill(self.builder, self.scalar(position, wanted.dtype), wanted.lanes)

    def address(self, index: ir.Value, reach: int, pointee: ir.Type, of: int = 0) -> ir.Value:
        """Where element `index` of an argument lies. `reach` elements from there will be used."""
        array = self.context.make_array(self.types[of])(self.context, self.builder, self.values[of])
        if CHECKS_BOUNDS:
            outside = self.builder.or_(
                self.builder.icmp_signed("<", index, I64(0)),
                self.builder.icmp_signed(">", self.builder.add(index, I64(reach)), array.nitems),
            )
            with cgutils.if_unlikely(self.builder, outside):
                self.context.call_conv.return_user_exc(self.builder, IndexError, ("out of bounds",))
        return self.builder.bitcast(self.builder.gep(array.data, [index]), pointee.as_pointer())

    def converted(self, value: ir.Value, source: VectorType, wanted: VectorType) -> ir.Value:
        if source.llvm == wanted.llvm:
            return value
        widens = getattr(source.dtype, "bitwidth", 1) < wanted.dtype.bitwidth
        if source.kind == wanted.kind == "f":
            name = "fpext" if widens else "fptrunc"
        elif wanted.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif source.kind == "f":
            name = "fptosi" if wanted.kind == "i" else "fptoui"
        else:
            name = ("sext" if source.kind == "i" else "zext") if widens else "trunc"
        return getattr(self.builder, name)(value, wanted.llvm)


Emitter = Callable[[_Call], Any]


def _operation(function: Any, typer: Callable[..., Any], *patterns: tuple) -> Callable[[Emitter], None]:
    """Register an emitter. `typer` gives the result's type from the arguments', or None to decline."""

    def register(emit: Emitter) -> None:
        type_callable(function)(lambda _: typer)
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lambda *call: emit(_Call(*call)))

    return register


def _shared(a: Any, b: Any) -> VectorType | None:
    """The vector type of a pair of operands, one of which may be a scalar."""
    if isinstance(a, VectorType) and (a == b or isinstance(b, types.Number)):
        return a
    return b if isinstance(b, VectorType) and isinstance(a, types.Number) else None


def _same(values: Any) -> VectorType | None:
    return values if isinstance(values, VectorType) else None


def _mask(a: Any, b: Any) -> VectorType | None:
    operand = _shared(a, b)
    return operand and VectorType(types.boolean, operand.lanes)


_PAIRS = (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)


# Memory


@_operation(vector.load, lambda array, index, dtype=None: VectorType((dtype or array).dtype))
def _load(call: _Call) -> ir.Value:
    stored = VectorType(call.types[0].dtype, call.result.lanes)
    address = call.address(call.scalar(1, types.int64), stored.lanes, stored.llvm)
    return call.converted(call.builder.load(address, align=1, typ=stored.llvm), stored, call.result)


@_operation(vector.store, lambda array, index, values: types.none)
def _store(call: _Call) -> ir.Value:
    stored = VectorType(call.types[0].dtype, call.types[2].lanes)
    address = call.address(call.scalar(1, types.int64), stored.lanes, stored.llvm)
    call.builder.store(call.converted(call.values[2], call.types[2], stored), address, align=1)
    return call.context.get_dummy_value()


@_operation(vector.prefetch, lambda array, index: types.none)
def _prefetch(call: _Call) -> ir.Value:
    array = call.context.make_array(call.types[0])(call.context, call.builder, call.values[0])
    address = call.builder.gep(array.data, [call.scalar(1, types.int64)])
    arguments = call.builder.bitcast(address, cgutils.voidptr_t), I32(0), I32(3), I32(1)  # Data, to be read.
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
    call.builder.call(
        cgutils.get_or_insert_function(call.builder.module, signature, "llvm.prefetch.p0"), arguments
    )
    return call.context.get_dummy_value()


@_operation(vector.gather, lambda array, at, dtype=None: VectorType((dtype or array).dtype, at.lanes))
def _gather(call: _Call) -> ir.Value:
    # Gather instructions are no faster than plain loads, and far slower on AMD and on patched Intel CPUs.
    builder, element = call.builder, call.result.llvm.element
    reach = max(1, call.result.dtype.bitwidth // call.types[0].dtype.bitwidth)
    gathered = call.result.llvm(None)
    for lane in map(I32, range(call.result.lanes)):
        index = builder.zext(builder.extract_element(call.values[1], lane), I64)
        value = builder.load(call.address(index, reach, element), align=1, typ=element)
        gathered = builder.insert_element(gathered, value, lane)
    return gathered


@_operation(vector.load_blocks, lambda array, offsets, at, shift=None: VectorType(array.dtype))
def _load_blocks(call: _Call) -> ir.Value:
    builder, offset_type = call.builder, call.types[1].dtype
    offset, block = (
        call.context.get_data_type(offset_type),
        VectorType(call.result.dtype, call.result.lanes // vector.BLOCKS),
    )
    blocks = []
    for number in range(vector.BLOCKS):
        entry = call.address(builder.add(call.scalar(2, types.int64), I64(number)), 1, offset, of=1)
        start = call.context.cast(builder, builder.load(entry, typ=offset), offset_type, types.int64)
        start = builder.add(start, call.scalar(3, types.int64)) if len(call.values) > 3 else start
        blocks.append(builder.load(call.address(start, block.lanes, block.llvm), align=1, typ=block.llvm))
    return instructions.join(builder, blocks)


def _scratch_type(count: Any, dtype: Any) -> Any:
    return types.Array(dtype.dtype, 1, "C") if isinstance(count, types.IntegerLiteral) else None


@_operation(vector.scratch, _scratch_type)
def _scratch(call: _Call) -> ir.Value:
    count, element = call.types[0].literal_value, call.context.get_data_type(call.result.dtype)
    size = I64(call.context.get_abi_sizeof(element))
    memory = cgutils.alloca_once(call.builder, element, size=count)
    memory.align = TARGET.register_bytes
    array = call.context.make_array(call.result)(call.context, call.builder)
    populate_array(array, memory, [I64(count)], [size], size, meminfo=None)
    return array._getvalue()


# Making and changing vectors


@_operation(vector.splat, lambda value: VectorType(types.unliteral(value)))
def _splat(call: _Call) -> ir.Value:
    return call.vector(0, call.result)


@_operation(vector.lane_numbers, lambda: VectorType(types.int32), ())
def _lane_numbers(call: _Call) -> ir.Value:
    return call.result.llvm(list(range(call.result.lanes)))


@_operation(vector.convert, lambda values, dtype: VectorType(dtype.dtype, values.lanes))
def _convert(call: _Call) -> ir.Value:
    return call.converted(call.values[0], call.types[0], call.result)


def _reinterpreted(values: VectorType, dtype: Any) -> VectorType:
    return VectorType(dtype.dtype, values.lanes * values.dtype.bitwidth // dtype.dtype.bitwidth)


@_operation(vector.reinterpret, _reinterpreted)
def _reinterpret(call: _Call) -> ir.Value:
    return call.builder.bitcast(call.values[0], call.result.llvm)


@_operation(vector.where, lambda mask, then, otherwise: _shared(then, otherwise))
def _where(call: _Call) -> ir.Value:
    return call.builder.select(call.values[0], call.vector(1, call.result), call.vector(2, call.result))


# Moving lanes


def _rearrangement(function: Any, chosen: Callable[[int], Iterable[int]]) -> None:
    """Register an operation that takes the `chosen` ones of its arguments' lanes, counted through both."""

    def result(a: VectorType, b: VectorType | None = None) -> VectorType | None:
        return VectorType(a.dtype, len(list(chosen(a.lanes)))) if b in (None, a) else None

    @_operation(function, result)
    def emit(call: _Call) -> ir.Value:
        return pick(call.builder, call.values[0], call.values[-1], list(chosen(call.types[0].lanes)))


_rearrangement(vector.even_lanes, lambda lanes: range(0, 2 * lanes, 2))
_rearrangement(vector.odd_lanes, lambda lanes: range(1, 2 * lanes, 2))
_rearrangement(vector.interleaved, lambda lanes: (at // 2 + at % 2 * lanes for at in range(2 * lanes)))
_rearrangement(vector.joined, lambda lanes: range(2 * lanes))
_rearrangement(vector.low_half, lambda lanes: range(lanes // 2))
_rearrangement(vector.high_half, lambda lanes: range(lanes // 2, lanes))


@_operation(
    vector.look_up, lambda table, indices: table if table == indices == VectorType(types.uint8) else None
)
def _look_up(call: _Call) -> ir.Value:
    return instructions.look_up(call.builder, *call.values)


@_operation(vector.running_sum, _same)
def _running_sum(call: _Call) -> ir.Value:
    add = call.builder.fadd if call.result.kind == "f" else call.builder.add
    sums, lanes, shift = call.values[0], call.result.lanes, 1
    while shift < lanes:
        earlier = pick(call.builder, sums.type(None), sums, list(range(lanes - shift, 2 * lanes - shift)))
        sums, shift = add(sums, earlier), 2 * shift
    return sums


# Arithmetic


def _arithmetic(name: str, **instruction_by_kind: str) -> None:
    def emit(call: _Call) -> ir.Value:
        instruction = getattr(call.builder, instruction_by_kind[call.result.kind])
        flags = ["contract"] if call.result.kind == "f" else []  # This allows only fused multiply-add.
        return instruction(call.vector(0, call.result), call.vector(1, call.result), flags=flags)

    for function in getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"):
        _operation(function, _shared, *_PAIRS)(emit)


_arithmetic("add", f="fadd", i="add", u="add")
_arithmetic("sub", f="fsub", i="sub", u="sub")
_arithmetic("mul", f="fmul", i="mul", u="mul")
_arithmetic("truediv", f="fdiv")
_arithmetic("and", i="and_", u="and_")
_arithmetic("or", i="or_", u="or_")
_arithmetic("xor", i="xor", u="xor")
_arithmetic("lshift", i="shl", u="shl")
_arithmetic("rshift", i="ashr", u="lshr")


def _comparer(builder: ir.IRBuilder, relation: str, operand: VectorType) -> Callable[..., ir.Value]:
    on_floats = builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered
    instruction = {"f": on_floats, "i": builder.icmp_signed, "u": builder.icmp_unsigned}[operand.kind]
    return partial(instruction, relation)


def _compare(call: _Call, relation: str, operand: VectorType) -> ir.Value:
    return _comparer(call.builder, relation, operand)(call.vector(0, operand), call.vector(1, operand))


def _comparison(function: Any, relation: str) -> None:
    _operation(function, _mask, *_PAIRS)(lambda call: _compare(call, relation, _shared(*call.types)))  # type: ignore[arg-type]


for _name, _relation in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _comparison(getattr(operator, _name), _relation)


def _extreme(function: Any, relation: str) -> None:
    @_operation(function, _shared)
    def emit(call: _Call) -> ir.Value:
        first_wins = _compare(call, relation, call.result)
        return call.builder.select(first_wins, call.vector(0, call.result), call.vector(1, call.result))


_extreme(vector.minimum, "<")
_extreme(vector.maximum, ">")


@_operation(operator.neg, _same, (VectorType,))
def _negate(call: _Call) -> ir.Value:
    if call.result.kind == "f":
        return call.builder.fneg(call.values[0])
    return call.builder.sub(call.result.llvm(None), call.values[0])


@_operation(operator.invert, _same, (VectorType,))
def _invert(call: _Call) -> ir.Value:
    return call.builder.not_(call.values[0])


@_operation(abs, _same, (VectorType,))
def _abs(call: _Call) -> ir.Value:
    if call.result.kind == "f":
        return call_intrinsic(call.builder, "llvm.fabs", call.result.llvm, call.values)
    return call_intrinsic(call.builder, "llvm.abs", call.result.llvm, [*call.values, cgutils.false_bit])


@_operation(vector.sqrt, _same)
def _sqrt(call: _Call) -> ir.Value:
    return call_intrinsic(call.builder, "llvm.sqrt", call.result.llvm, call.values)


@_operation(vector.floor, _same)
def _floor(call: _Call) -> ir.Value:
    return call_intrinsic(call.builder, "llvm.floor", call.result.llvm, call.values)


@_operation(vector.pair_dot, lambda a, b: VectorType(types.int32, a.lanes // 2) if a == b else None)
def _pair_dot(call: _Call) -> ir.Value:
    return instructions.pair_dot(call.builder, *call.values)


@_operation(vector.times_fraction, _shared)
def _times_fraction(call: _Call) -> ir.Value:
    return instructions.times_fraction(call.builder, call.vector(0, call.result), call.vector(1, call.result))


@_operation(vector.dot_add, lambda sums, a, b: sums)
def _dot_add(call: _Call) -> ir.Value:
    return instructions.dot_add(call.builder, *(call.vector(at, call.result) for at in range(3)))


@_operation(vector.dot_total, _same)
def _dot_total(call: _Call) -> ir.Value:
    return instructions.dot_total(call.builder, call.values[0])


# From lanes to a scalar


@_operation(vector.lane_sum, lambda values: values.dtype)
def _lane_sum(call: _Call) -> ir.Value:
    add = call.builder.fadd if call.types[0].kind == "f" else call.builder.add
    values = call.values[0]
    while values.type.count > 1:
        values = add(*instructions.split(call.builder, values, values.type.count // 2))
    return call.builder.extract_element(values, I32(0))


@_operation(vector.lane_max, lambda values: values.dtype)
def _lane_max(call: _Call) -> ir.Value:
    values, compare = call.values[0], _comparer(call.builder, ">", call.types[0])
    while values.type.count > 1:
        low, high = instructions.split(call.builder, values, values.type.count // 2)
        values = call.builder.select(compare(low, high), low, high)
    return call.builder.extract_element(values, I32(0))


@_operation(vector.last_lane, lambda values: values.dtype)
def _last_lane(call: _Call) -> ir.Value:
    return call.builder.extract_element(call.values[0], I32(call.types[0].lanes - 1))


@_operation(vector.lane_bits, lambda mask: types.int64)
def _lane_bits(call: _Call) -> ir.Value:
    return call.builder.zext(call.builder.bitcast(call.values[0], ir.IntType(call.types[0].lanes)), I64)


@_operation(vector.lowest_bit, lambda bits: types.int64)
def _lowest_bit(call: _Call) -> ir.Value:
    return call.builder.cttz(call.scalar(0, types.int64), cgutils.true_bit)


@_operation(vector.count_bits, lambda bits: _same(bits) or types.int64)
def _count_bits(call: _Call) -> ir.Value:
    counts = call_intrinsic(call.builder, "llvm.ctpop", call.values[0].type, call.values)
    return counts if _same(call.result) else call.builder.zext(counts, I64)
