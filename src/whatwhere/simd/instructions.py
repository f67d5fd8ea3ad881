"""The operations that need a CPU's own intrinsic, because portable LLVM gives slower instructions."""

from llvmlite import binding, ir

from whatwhere.simd.target import TARGET
from whatwhere.simd.vector import WIDE_DOT

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))

#: Numba also compiles each kernel for the CPU that it detects, and LLVM aborts on an instruction that
#: this CPU lacks. So Numba sees such intrinsics as plain functions under this prefix, which `compiler`
#: removes afterwards.
INTRINSIC_PREFIX = "intrinsic."


def call_intrinsic(builder: ir.IRBuilder, name: str, result: ir.Type, operands: list[ir.Value]) -> ir.Value:
    """Call one of LLVM's portable intrinsics."""
    element = getattr(result, "element", result).intrinsic_name
    suffix = f"v{result.count}{element}" if isinstance(result, ir.VectorType) else element
    return builder.call(_declare(builder, f"{name}.{suffix}", result, operands), operands)


def _instruction(builder: ir.IRBuilder, name: str, result: ir.Type, operands: list[ir.Value]) -> ir.Value:
    function = _declare(builder, INTRINSIC_PREFIX + name, result, operands)
    function.attributes.add("readnone")
    function.attributes.add("nounwind")
    binding.add_symbol(function.name, 1)  # Numba's own copy never runs, so any address lets it link.
    return builder.call(function, operands)


def _declare(builder: ir.IRBuilder, name: str, result: ir.Type, operands: list[ir.Value]) -> ir.Function:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.module.globals.get(name) or ir.Function(builder.module, signature, name)


def pick(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, chosen: list[int]) -> ir.Value:
    """The `chosen` lanes, counted through `a` and then `b`."""
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(chosen))(chosen))


def fill(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    """A vector with `value` in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return pick(builder, single, single, [0] * lanes)


def split(builder: ir.IRBuilder, values: ir.Value, lanes: int) -> list[ir.Value]:
    """Cut a vector into vectors of `lanes` lanes."""
    starts = range(0, values.type.count, lanes)
    return [pick(builder, values, values, list(range(start, start + lanes))) for start in starts]


def join(builder: ir.IRBuilder, parts: list[ir.Value]) -> ir.Value:
    """The opposite of `split`."""
    while len(parts) > 1:
        lanes = list(range(2 * parts[0].type.count))
        parts = [pick(builder, a, b, lanes) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _as(builder: ir.IRBuilder, values: ir.Value, element: ir.IntType) -> ir.Value:
    return builder.bitcast(values, ir.VectorType(element, 8 * TARGET.register_bytes // element.width))


def _on_both_registers(builder: ir.IRBuilder, name: str, operands: list[ir.Value]) -> ir.Value:
    """Apply a NEON instruction to each half of a vector. The result has the first operand's type."""
    halves = zip(*(split(builder, values, values.type.count // 2) for values in operands), strict=True)
    return join(builder, [_instruction(builder, name, half[0].type, list(half)) for half in halves])


def look_up(builder: ir.IRBuilder, table: ir.Value, indices: ir.Value) -> ir.Value:
    if TARGET.path == "avx512":
        return _instruction(builder, "llvm.x86.avx512.pshuf.b.512", table.type, [table, indices])
    if TARGET.path == "avx2":
        return _instruction(builder, "llvm.x86.avx2.pshuf.b", table.type, [table, indices])
    if TARGET.path == "neon":
        return _on_both_registers(builder, "llvm.aarch64.neon.tbl1.v16i8", [table, indices])
    found, nothing = [], table.type(None)
    within = builder.and_(indices, table.type([15] * table.type.count))
    for block, places in zip(split(builder, table, 16), split(builder, within, 16), strict=True):
        values = block.type(None)
        for lane in map(I32, range(16)):
            value = builder.extract_element(block, builder.extract_element(places, lane))
            values = builder.insert_element(values, value, lane)
        found.append(values)
    return builder.select(builder.icmp_signed("<", indices, nothing), nothing, join(builder, found))


def times_fraction(builder: ir.IRBuilder, values: ir.Value, fraction: ir.Value) -> ir.Value:
    if TARGET.path == "avx512":
        return _instruction(builder, "llvm.x86.avx512.pmul.hr.sw.512", values.type, [values, fraction])
    if TARGET.path == "avx2":
        return _instruction(builder, "llvm.x86.avx2.pmul.hr.sw", values.type, [values, fraction])
    if TARGET.path == "neon":
        return _on_both_registers(builder, "llvm.aarch64.neon.sqrdmulh.v8i16", [values, fraction])
    wide = ir.VectorType(I32, values.type.count)
    product = builder.mul(builder.sext(values, wide), builder.sext(fraction, wide))
    rounded = builder.add(product, wide([1 << 14] * wide.count))
    return builder.trunc(builder.ashr(rounded, wide([15] * wide.count)), values.type)


def pair_dot(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    lanes = a.type.count
    if TARGET.path in ("avx512", "avx2") and 2 * lanes == TARGET.register_bytes:
        name = "llvm.x86.avx512.pmaddw.d.512" if TARGET.path == "avx512" else "llvm.x86.avx2.pmadd.wd"
        return _instruction(builder, name, ir.VectorType(I32, lanes // 2), [a, b])
    products = builder.mul(*(builder.sext(values, ir.VectorType(I32, lanes)) for values in (a, b)))
    return builder.add(*(pick(builder, products, products, list(range(odd, lanes, 2))) for odd in (0, 1)))


def dot_add(builder: ir.IRBuilder, partial: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    a_bytes, b_bytes = _as(builder, a, I8), _as(builder, b, I8)
    if WIDE_DOT and TARGET.path == "neon":
        return _on_both_registers(builder, "llvm.aarch64.neon.udot.v4i32.v16i8", [partial, a_bytes, b_bytes])
    if WIDE_DOT:
        operands = [a_bytes, b_bytes] if binding.llvm_version_info >= (22,) else [a, b]
        return _instruction(builder, "llvm.x86.avx512.vpdpbusd.512", partial.type, [partial, *operands])

    # A lane keeps two 16-bit sums until `dot_total`. Widening each product would take a second multiply.
    sums = _as(builder, partial, I16)
    if TARGET.path == "avx512":
        pairs = _instruction(builder, "llvm.x86.avx512.pmaddubs.w.512", sums.type, [a_bytes, b_bytes])
    elif TARGET.path == "avx2":
        pairs = _instruction(builder, "llvm.x86.avx2.pmadd.ub.sw", sums.type, [a_bytes, b_bytes])
    else:
        low_byte, eight = sums.type([255] * sums.type.count), sums.type([8] * sums.type.count)
        shorts = _as(builder, a, I16), _as(builder, b, I16)
        pairs = builder.add(
            builder.mul(*(builder.and_(values, low_byte) for values in shorts)),
            builder.mul(*(builder.lshr(values, eight) for values in shorts)),
        )
    return builder.bitcast(builder.add(sums, pairs), partial.type)


def dot_total(builder: ir.IRBuilder, partial: ir.Value) -> ir.Value:
    if WIDE_DOT:
        return partial
    low = builder.and_(partial, partial.type([0xFFFF] * partial.type.count))
    return builder.add(low, builder.lshr(partial, partial.type([16] * partial.type.count)))
