"""`Memory`: how traced code reads and writes an array."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.np.numpy_support import as_dtype

from . import cpu
from .lanes import BUILDER, Lanes, constant, llvm_type

Offset = Lanes | int


class Memory:
    """A C-contiguous array, seen as flat. Offsets are checked only under NUMBA_BOUNDSCHECK."""

    def __init__(self, context: Any, array_type: Any, fetch: Callable[[], ir.Value]) -> None:
        if array_type.layout != "C":
            raise TypeError("traced code takes C-contiguous arrays only")
        self._context, self.array_type, self.fetch = context, array_type, fetch
        self.dtype = as_dtype(array_type.dtype)

    def _field(self, name: str) -> ir.Value:
        position = self._context.data_model_manager[self.array_type].get_field_position(name)
        return BUILDER.get().extract_value(self.fetch(), position)

    @cached_property
    def size(self) -> Lanes:
        return Lanes(self._field("nitems"), np.int64)

    @cached_property
    def shape(self) -> list[Lanes]:
        return [
            Lanes(length, np.int64) for length in cgutils.unpack_tuple(BUILDER.get(), self._field("shape"))
        ]

    @cached_property
    def _data(self) -> ir.Value:
        return self._field("data")

    def _address(self, offset: Offset, count: int) -> ir.Value:
        builder, first = BUILDER.get(), constant(0, np.int64).like(offset)
        if numba.config.BOUNDSCHECK:
            with cgutils.if_unlikely(builder, ((first < 0) | (first + count > self.size)).value):
                self._context.call_conv.return_user_exc(builder, IndexError, ("vector is out of bounds",))
        address = builder.gep(self._data, [first.value], inbounds=True)
        return builder.bitcast(address, llvm_type(self.dtype, count).as_pointer())

    def starting_at(self, offset: Lanes) -> "Memory":
        """Return the flat rest of the array. A loop over it then needs one addition for an address, not two."""
        rest = copy(self)
        rest._data = BUILDER.get().gep(self._data, [offset.value], inbounds=True)
        rest.size = self.size - offset
        return rest

    def load(self, offset: Offset, count: int = 1) -> Lanes:
        return Lanes(BUILDER.get().load(self._address(offset, count), align=1), self.dtype, count)

    def store(self, offset: Offset, lanes: Lanes) -> None:
        """Write `lanes`, converted to this array's dtype."""
        BUILDER.get().store(lanes.to(self.dtype).value, self._address(offset, lanes.count), align=1)

    def prefetch(self, offset: Lanes) -> None:
        """Start reading a cache line. It need not lie within the array."""
        builder = BUILDER.get()
        address = builder.bitcast(builder.gep(self._data, [offset.value]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        # To read, into all caches, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    def exchange(self, offset: Offset, number: int) -> Lanes:
        """Write `number` and return what was there, as one step that no other thread can split."""
        new = constant(number, self.dtype)
        return new.holding(BUILDER.get().atomic_rmw("xchg", self._address(offset, 1), new.value, "acquire"))

    def publish(self, offset: Offset, scalar: Lanes) -> None:
        """Write one value, such that a thread which sees it also sees every earlier write."""
        BUILDER.get().store_atomic(
            scalar.to(self.dtype).value, self._address(offset, 1), "release", self.dtype.itemsize
        )


def see_published() -> None:
    """Keep later reads from running ahead of earlier ones."""
    BUILDER.get().fence("acquire")


def pause() -> None:
    """Let the core rest for a moment, in a loop that waits for another thread."""
    builder = BUILDER.get()
    if cpu.IS_X86:
        builder.call(_void_function("llvm.x86.sse2.pause"), [])
    elif cpu.IS_ARM:
        builder.call(_void_function("llvm.aarch64.hint", cgutils.int32_t), [cgutils.int32_t(1)])  # YIELD


def _void_function(name: str, *argument_types: ir.Type) -> ir.Function:
    return cgutils.get_or_insert_function(
        BUILDER.get().module, ir.FunctionType(ir.VoidType(), argument_types), name
    )
