"""Shorter LLVM code than Numba's own for what kernels do most, as the time to compile grows with its length.

Numba copies an array's seven fields through memory at each use, and takes a tuple apart at each call. LLVM removes
all that again, so the machine code is the same. Whatever is not handled here is left to Numba.
"""

from collections import Counter
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.lowering import Lower
from numba.core.pythonapi import NativeValue, PythonAPI
from numba.extending import models, register_model
from numba.np.numpy_support import as_dtype

from .simd import cpu

_ARRAY_FIELDS = {"shape": "shape", "size": "nitems"}


class KernelLower(Lower):
    """Turns one typed function into LLVM code."""

    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        if cpu.UNREPORTED_FEATURES:
            # llvmlite's own `add` refuses attributes that have a value.
            set.add(self.function.attributes, f'"target-features"="{",".join(cpu.FEATURES)}"')

    def _find_singly_assigned_variable(self) -> None:
        # These need no place in memory. Numba looks for them only within each block.
        self._singly_assigned_vars = _set_once_before_use(self.func_ir.blocks)
        self._blk_local_varmap: dict[str, Any] = {}

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        if (
            expression.op == "getattr"
            and expression.attr in _ARRAY_FIELDS
            and self._is_array(expression.value)
        ):
            return self._field(expression.value, _ARRAY_FIELDS[expression.attr])
        if expression.op == "call" and self._is_len(expression.func) and self._is_array(expression.args[0]):
            return self.builder.extract_value(self._field(expression.args[0], "shape"), 0)
        return super().lower_expr(result_type, expression)

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_element(array, index):
            return super().lower_getitem(result_type, expression, array, index, signature)
        dtype = self.typeof(array.name).dtype
        element = self.context.unpack_value(self.builder, dtype, self._address(array, index))
        return self.context.cast(self.builder, element, dtype, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_element(array, index):
            return super().lower_setitem(array, index, value, signature)
        dtype = self.typeof(array.name).dtype
        element = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), dtype)
        return self.context.pack_value(self.builder, dtype, element, self._address(array, index))

    def _is_len(self, function: Any) -> bool:
        return getattr(self.typeof(function.name), "typing_key", None) is len

    def _is_array(self, variable: Any) -> bool:
        return isinstance(self.typeof(variable.name), types.Array)

    def _is_element(self, array: Any, index: Any) -> bool:
        """Tell whether an index picks one element of a contiguous array, unchecked."""
        if not self._is_array(array) or self.context.enable_boundscheck:
            return False
        kind, axes = self.typeof(array.name), _axes(self.typeof(index.name))
        are_integers = all(isinstance(axis, types.Integer) for axis in axes)
        return kind.layout == "C" and kind.aligned and are_integers and 0 < len(axes) == kind.ndim

    def _field(self, array: Any, name: str) -> Any:
        model = self.context.data_model_manager[self.typeof(array.name)]
        return model.get(self.builder, self.loadvar(array.name), name)

    def _address(self, array: Any, index: Any) -> Any:
        builder, index_type, offset = self.builder, self.typeof(index.name), None
        indices, shape = self.loadvar(index.name), self._field(array, "shape")
        for axis, kind in enumerate(_axes(index_type)):
            length = builder.extract_value(shape, axis)
            position = indices if kind is index_type else builder.extract_value(indices, axis)
            position = self.context.cast(builder, position, kind, types.intp if kind.signed else types.uintp)
            if kind.signed:
                is_negative = builder.icmp_signed("<", position, position.type(0))
                position = builder.select(is_negative, builder.add(position, length), position)
            offset = position if offset is None else builder.add(builder.mul(offset, length), position)
        return builder.gep(self._field(array, "data"), [offset])


def _axes(index_type: Any) -> list:
    return list(index_type) if isinstance(index_type, types.BaseTuple) else [index_type]


def _set_once_before_use(blocks: dict[int, Any]) -> set[str]:
    """Return the variables that are set in one place, which precedes each use in the code and on every path."""
    assignments = [
        (statement.target.name, label)
        for label, block in blocks.items()
        for statement in block.find_insts(ir.Assign)
    ]
    block_of = dict(assignments)
    found = {name for name, count in Counter(name for name, _ in assignments).items() if count == 1}
    dominators = compute_cfg_from_blocks(blocks).dominators()
    for label, used in compute_use_defs(blocks).usemap.items():
        earlier = {other for other in dominators.get(label, ()) if other < label}
        found -= {name for name in used & found if block_of[name] not in earlier}
    return found


class _WholeTuple(models.TupleModel):
    """A tuple that is passed as one argument, and not as one for each field of each of its arrays."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


@register_model(types.NamedTuple)
def _model_of(manager: Any, kind: Any) -> Any:
    is_ours = kind.instance_class.__module__.startswith("fastknn.")
    return (_WholeTuple if is_ours else models.TupleModel)(manager, kind)


class TupleReader(PythonAPI):
    """Reads a kernel's tuples from Python, with one branch for errors and not several for each array."""

    def to_native_value(self, kind: Any, value: Any) -> NativeValue:
        if not isinstance(kind, types.BaseTuple):
            return super().to_native_value(kind, value)
        place = cgutils.alloca_once(self.builder, self.context.get_value_type(kind))
        failed = self._read(kind, value, place)
        with cgutils.if_unlikely(self.builder, failed):
            self.err_set_string(
                "PyExc_TypeError", "a tuple's fields are not what the kernel was compiled for"
            )
        return NativeValue(self.builder.load(place), is_error=failed)

    def _read(self, kind: Any, value: Any, place: Any) -> Any:
        """Write a Python object's native form to `place`, and return whether that failed."""
        builder = self.builder
        if isinstance(kind, types.BaseTuple):
            failed = cgutils.false_bit
            for position, field in enumerate(kind):
                field_place = cgutils.gep_inbounds(builder, place, 0, position)
                failed = builder.or_(
                    failed, self._read(field, self.tuple_getitem(value, position), field_place)
                )
            return failed
        if isinstance(kind, types.Array):
            status = self.numba_array_adaptor(value, builder.bitcast(place, self.voidptr))
            itemsize = self.context.make_helper(builder, kind, ref=place).itemsize
            is_other = builder.icmp_signed("!=", itemsize, itemsize.type(as_dtype(kind.dtype).itemsize))
            return builder.or_(cgutils.is_not_null(builder, status), is_other)
        native = super().to_native_value(kind, value)
        builder.store(native.value, place)
        return native.is_error
