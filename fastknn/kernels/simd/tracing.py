"""`traced`: the bridge from a Numba kernel to code written with `Lanes`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numba.np.numpy_support import as_dtype

from .lanes import BUILDER, Lanes, constant, llvm_type, lowest_one
from .memory import Memory


class VectorType(types.Type):
    """Numba's type for `Lanes` of more than one lane, which a kernel can hold but not look into."""

    def __init__(self, dtype: np.dtype, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({count} x {dtype})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, llvm_type(vector.dtype, vector.count))


def traced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call `function`, which then runs while they compile and leaves its instructions in them.

    It sees numbers as `Lanes`, arrays as `Memory`, and None and tuples, named or not, as themselves.
    Other traced code calls it as the plain function that it remains.
    """

    @cache
    def result_type(argument_types: tuple) -> types.Type:
        # A rehearsal into a module that is thrown away.
        context = cpu_target.target_context
        signature = context.call_conv.get_function_type(types.none, ())
        builder = ir.IRBuilder(ir.Function(ir.Module(), signature, "rehearsal").append_basic_block())
        arguments = [ir.Constant(context.get_value_type(each), ir.Undefined) for each in argument_types]
        return _trace(function, context, builder, argument_types, arguments)[0]

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, argument_types: tuple, keywords: dict) -> Any:
            plain = tuple(types.unliteral(each) for each in argument_types)
            return result_type(plain)(*plain)

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> ir.Value:
        return _trace(function, context, builder, signature.args, arguments)[1]

    return function


def _trace(
    function: Callable, context: Any, builder: ir.IRBuilder, argument_types: tuple, arguments: list
) -> tuple[types.Type, ir.Value]:
    token = BUILDER.set(builder)
    try:
        wrapped = [
            _wrap(context, kind, value, []) for kind, value in zip(argument_types, arguments, strict=True)
        ]
        return _unwrap(context, function(*wrapped))
    finally:
        BUILDER.reset(token)


def _wrap(context: Any, kind: types.Type, argument: ir.Value, path: list[int]) -> Any:
    def fetch() -> ir.Value:
        return BUILDER.get().extract_value(argument, path) if path else argument

    if isinstance(kind, types.NoneType):
        return None
    if isinstance(kind, types.Array):
        return Memory(context, kind, fetch)
    if isinstance(kind, types.BaseTuple):
        fields = [_wrap(context, field, argument, [*path, place]) for place, field in enumerate(kind)]
        return kind.instance_class(*fields) if isinstance(kind, types.BaseNamedTuple) else tuple(fields)
    if isinstance(kind, VectorType):
        return Lanes(fetch(), kind.dtype, kind.count)
    return Lanes(fetch(), as_dtype(kind))


def _unwrap(context: Any, result: Any) -> tuple[types.Type, ir.Value]:
    if result is None:
        return types.none, context.get_dummy_value()
    if isinstance(result, Memory):
        return result.array_type, result.fetch()
    if isinstance(result, list):
        result = tuple(result)
    if isinstance(result, tuple):
        fields = [_unwrap(context, field) for field in result]
        kind = types.BaseTuple.from_types([field[0] for field in fields], type(result))
        return kind, context.make_tuple(BUILDER.get(), kind, [field[1] for field in fields])
    if not isinstance(result, Lanes):
        result = constant(result, type(result))
    kind = from_dtype(result.dtype) if result.count == 1 else VectorType(result.dtype, result.count)
    return kind, result.value


traced(lowest_one)  # Loops over the bits of a mask call it directly.
