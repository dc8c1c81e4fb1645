"""`Lanes`: a vector of numbers whose operators write LLVM instructions instead of computing.

Code written with them runs once, while its kernel compiles. So a Python `if` or `for` in it costs
nothing at run time, and it compiles many times faster than the same code typed by Numba.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from . import cpu

BUILDER: ContextVar[ir.IRBuilder] = ContextVar("builder")


def llvm_type(dtype: DTypeLike, count: int = 1) -> ir.Type:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return element if count == 1 else ir.VectorType(element, count)


def _arithmetic(for_floats: str, for_integers: str, reflected: bool = False) -> Any:
    def apply(self: "Lanes", other: "Operand") -> "Lanes":
        a, b = _alike(other, self) if reflected else _alike(self, other)
        return a.holding(getattr(BUILDER.get(), for_floats if a.is_float else for_integers)(a.value, b.value))

    return apply


def _comparison(symbol: str) -> Any:
    def apply(self: "Lanes", other: "Operand") -> "Lanes":
        a, b = _alike(self, other)
        compare = BUILDER.get().fcmp_ordered if a.is_float else BUILDER.get().icmp_signed
        return Lanes(compare(symbol, a.value, b.value), bool, a.count)

    return apply


class Lanes:
    """`count` floats, signed integers or truth values. A single lane is a plain scalar.

    Operands are widened and repeated to match, as in NumPy. Every comparison with NaN is false.
    """

    def __init__(self, value: ir.Value, dtype: DTypeLike, count: int = 1) -> None:
        self.value, self.dtype, self.count = value, np.dtype(dtype), count
        self.is_float = self.dtype.kind == "f"

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", reflected=True)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reflected=True)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", reflected=True)
    __floordiv__, __mod__ = _arithmetic("", "udiv"), _arithmetic("", "urem")
    __and__, __or__, __xor__ = _arithmetic("", "and_"), _arithmetic("", "or_"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("lanes have no value while compiling; use `where`")

    def __neg__(self) -> "Lanes":
        return self.holding(BUILDER.get().fneg(self.value)) if self.is_float else 0 - self

    def __invert__(self) -> "Lanes":
        return self.holding(BUILDER.get().xor(self.value, self.like(-1).value))

    def __abs__(self) -> "Lanes":
        return _intrinsic("fabs", self) if self.is_float else where(self < 0, -self, self)

    def holding(self, value: ir.Value) -> "Lanes":
        return Lanes(value, self.dtype, self.count)

    def like(self, number: "Operand") -> "Lanes":
        """Return `number` in these lanes' dtype and count."""
        if isinstance(number, Lanes):
            return number.to(self.dtype).repeated(self.count)
        return constant(number, self.dtype, self.count)

    def repeated(self, count: int) -> "Lanes":
        """Return a scalar in each of `count` lanes."""
        if self.count == count:
            return self
        builder, vector = BUILDER.get(), ir.Constant(llvm_type(self.dtype, count), ir.Undefined)
        first = builder.insert_element(vector, self.value, cgutils.int32_t(0))
        everywhere = ir.Constant(llvm_type(np.int32, count), None)
        return Lanes(builder.shuffle_vector(first, vector, everywhere), self.dtype, count)

    def to(self, dtype: DTypeLike) -> "Lanes":
        """Convert each lane's value."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        widens = dtype.itemsize > self.dtype.itemsize
        cast = {
            "ff": "fpext" if widens else "fptrunc",
            "ii": "sext" if widens else "trunc",
            "if": "sitofp",
            "fi": "fptosi",
            "ui": "zext",
            "bi": "zext",
            "bf": "uitofp",
        }[self.dtype.kind + dtype.kind]
        return Lanes(
            getattr(BUILDER.get(), cast)(self.value, llvm_type(dtype, self.count)), dtype, self.count
        )

    def view(self, dtype: DTypeLike) -> "Lanes":
        """Read the same bits as another dtype."""
        count = self.count * self.dtype.itemsize // np.dtype(dtype).itemsize
        return Lanes(BUILDER.get().bitcast(self.value, llvm_type(dtype, count)), dtype, count)

    def lane(self, position: "Lanes | int") -> "Lanes":
        if self.count == 1:
            return self
        return Lanes(
            BUILDER.get().extract_element(self.value, constant(0, np.int32).like(position).value), self.dtype
        )

    def pick(self, positions: list[int], following: "Lanes | None" = None) -> "Lanes":
        """Return the lanes at `positions`, counting on into those of `following`."""
        order = constant(positions, np.int32, len(positions)).value
        second = self if following is None else following
        return Lanes(
            BUILDER.get().shuffle_vector(self.value, second.value, order), self.dtype, len(positions)
        )

    def bits(self) -> "Lanes":
        """Return truth values as the bits of one integer, the first lane lowest."""
        packed = BUILDER.get().bitcast(self.value, ir.IntType(self.count))
        return Lanes(BUILDER.get().zext(packed, ir.IntType(64)), np.int64)


Operand = Lanes | float


def constant(number: Any, dtype: DTypeLike, count: int = 1) -> Lanes:
    """Return one number in every lane, or a list with a number for each."""
    convert = {"f": float, "i": int, "b": bool}[np.dtype(dtype).kind]
    content: Any = None
    if isinstance(number, list):
        content = [convert(each) for each in number] if count > 1 else convert(number[0])
    elif number != 0:
        content = [convert(number)] * count if count > 1 else convert(number)
    return Lanes(ir.Constant(llvm_type(dtype, count), content), dtype, count)


def joined(scalars: list[Lanes]) -> Lanes:
    """Return one vector of the given scalars."""
    vector = scalars[0].repeated(len(scalars))
    for position, scalar in enumerate(scalars[1:], 1):
        vector = vector.holding(
            BUILDER.get().insert_element(vector.value, scalar.value, cgutils.int32_t(position))
        )
    return vector


def transposed(vectors: list[Lanes]) -> list[Lanes]:
    """Return the columns of a square whose side is a power of two.

    Shuffles are cheap only within 16 bytes, so it turns each square of that width, and then the square of those.
    """
    width = min(len(vectors), 16 // vectors[0].dtype.itemsize)
    groups = [_shuffled(vectors[top : top + width], 1, width) for top in range(0, len(vectors), width)]
    turned = [_shuffled([group[row] for group in groups], width, len(vectors)) for row in range(width)]
    return [turned[row][block] for block in range(len(groups)) for row in range(width)]


def _shuffled(vectors: list[Lanes], unit: int, width: int) -> list[Lanes]:
    """Transpose the squares that are `width` lanes wide and have `unit` lanes for an element, by perfect shuffles."""
    count, half = vectors[0].count, len(vectors) // 2
    low = [
        start + element * unit + side + lane
        for start in range(0, count, width)
        for element in range(half)
        for side in (0, count)
        for lane in range(unit)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [
            a.pick([place + shift for place in low], b) for a, b in pairs for shift in (0, half * unit)
        ]
    return vectors


def folded(combine: Callable[[Lanes, Lanes], Lanes], vector: Lanes) -> Lanes:
    """Combine all lanes into a scalar, half against half."""
    while vector.count > 2:
        half = vector.count // 2
        vector = combine(vector.pick([*range(half)]), vector.pick([*range(half, 2 * half)]))
    return combine(vector.lane(0), vector.lane(1))


def lane_numbers(count: int) -> Lanes:
    return constant(list(range(count)), np.int32, count)


def _alike(*operands: Operand) -> list[Lanes]:
    lanes = [operand for operand in operands if isinstance(operand, Lanes)]
    widest = max(lanes, key=lambda each: (each.is_float, each.dtype.kind == "i", each.dtype.itemsize))
    model = Lanes(None, widest.dtype, max(each.count for each in lanes))
    return [model.like(operand) for operand in operands]


def _call(name: str, result: Lanes, *arguments: Lanes) -> Lanes:
    builder, values = BUILDER.get(), [argument.value for argument in arguments]
    signature = ir.FunctionType(llvm_type(result.dtype, result.count), [value.type for value in values])
    return result.holding(
        builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)
    )


def _intrinsic(name: str, first: Lanes, *others: Lanes) -> Lanes:
    shape = f"v{first.count}" if first.count > 1 else ""
    return _call(f"llvm.{name}.{shape}{first.dtype.kind}{8 * first.dtype.itemsize}", first, first, *others)


def where(condition: Lanes, a: Operand, b: Operand) -> Lanes:
    chosen, otherwise = _alike(a, b)
    count = max(condition.count, chosen.count)
    chosen, otherwise = chosen.repeated(count), otherwise.repeated(count)
    return chosen.holding(BUILDER.get().select(condition.value, chosen.value, otherwise.value))


def lazily(condition: Lanes, compute: Callable[[], Lanes], otherwise: Lanes) -> Lanes:
    """Return `compute()` if the condition holds in any lane, and else `otherwise` without running it."""
    builder, before = BUILDER.get(), BUILDER.get().block
    with builder.if_then((condition.bits() != 0).value):
        computed, within = otherwise.like(compute()), builder.block
    chosen = builder.phi(otherwise.value.type)
    chosen.add_incoming(otherwise.value, before)
    chosen.add_incoming(computed.value, within)
    return otherwise.holding(chosen)


def larger(a: Lanes, b: Operand) -> Lanes:
    """Return a where a > b, else b. A NaN in either gives b, in one instruction."""
    return where(a > b, a, b)


def smaller(a: Lanes, b: Operand) -> Lanes:
    """Return a where a < b, else b."""
    return where(a < b, a, b)


def neither_nan(a: Lanes, b: Lanes) -> Lanes:
    a, b = _alike(a, b)
    return Lanes(BUILDER.get().fcmp_ordered("ord", a.value, b.value), bool, a.count)


def mul_add(a: Operand, b: Operand, c: Operand) -> Lanes:
    """Return a * b + c. Whether it is fused depends on the CPU alone, so that all engines round alike."""
    a, b, c = _alike(a, b, c)
    return _intrinsic("fma", a, b, c) if cpu.HAS_FMA else a * b + c


def opaque(a: Lanes) -> Lanes:
    """Return the same lanes, but keep LLVM from merging what made them with what uses them."""
    return _intrinsic("arithmetic.fence", a.view(np.float32)).view(a.dtype)


def root(a: Lanes) -> Lanes:
    return _intrinsic("sqrt", a)


def with_sign(magnitude: Lanes, sign: Lanes) -> Lanes:
    return _intrinsic("copysign", magnitude, sign)


def count_ones(a: Lanes) -> Lanes:
    return _intrinsic("ctpop", a)


def lowest_one(a: Lanes) -> Lanes:
    """Return the position of the lowest set bit of a number that has one. `tracing` lets kernels call it."""
    return _intrinsic("cttz", a, constant(True, bool))


def add_byte_products(totals: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Add to each int32 of `totals` the products of four pairs of bytes: a from 0, b from −127, up to 127.

    With VNNI, a may reach 255.
    """
    width = 8 * cpu.VECTOR_BYTES
    if cpu.HAS_ARM_DOT:
        return _call("llvm.aarch64.neon.sdot.v4i32.v16i8", totals, totals, a, b)
    if cpu.HAS_VNNI:
        return _call(f"llvm.x86.avx512.vpdpbusd.{width}", totals, totals, a.view(np.int32), b.view(np.int32))
    return totals + widened(_pairs_of_products(a, b))


def add_int16_products(totals: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Do as `add_byte_products` on x86, but with each int32 of `totals` as two int16, which must not overflow."""
    return (totals.view(np.int16) + _pairs_of_products(a, b)).view(np.int32)


def widened(pairs: Lanes) -> Lanes:
    """Return the sum of each two int16, as an int32."""
    pairs, name = pairs.view(np.int16), "avx512.pmaddw.d.512" if cpu.HAS_MASKS else "avx2.pmadd.wd"
    return _call(f"llvm.x86.{name}", pairs.view(np.int32), pairs, pairs.like(1))


def _pairs_of_products(a: Lanes, b: Lanes) -> Lanes:
    name = "avx512.pmaddubs.w.512" if cpu.HAS_MASKS else "avx2.pmadd.ub.sw"
    return _call(f"llvm.x86.{name}", a.view(np.int16), a, b)
