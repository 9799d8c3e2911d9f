"""A kernel, compiled by numba into an object file that needs only Python and the C library."""

from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import lower_builtin, type_callable

from engpar_mesh.kernels.entry import entry_point
from engpar_mesh.kernels.intrinsics import prefetch
from engpar_mesh.kernels.sources import name_of, symbol_of

_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


def type_of_inlined(function: Callable[..., Any]) -> object:
    """What stands for the function in a kernel."""
    dispatcher = numba.njit(forceinline=True, **_OPTIONS)(function)
    kind = types.Dispatcher(dispatcher)
    _dispatchers.append(dispatcher)
    return kind


_dispatchers: list[object] = []  # a type holds its dispatcher only weakly


def object_code(function: Callable[..., Any], machine: Any) -> bytes:
    """The kernel and its entry point, which is the only symbol that it exports."""
    hints, symbol = get_type_hints(function, include_extras=True), symbol_of(function)
    result = _numba_type(hints.pop("return"), f"the result of {name_of(function)}")
    parameters = [_numba_type(hints[name], f"{name} of {name_of(function)}") for name in hints]
    with global_compiler_lock:
        (compiled,) = numba.njit(result(*parameters), **_OPTIONS)(function).overloads.values()
        module = llvm.parse_assembly(compiled.library.get_llvm_str())
        wrapper = entry_point(compiled, symbol, name_of(function), list(hints))
        module.link_in(llvm.parse_assembly(str(wrapper)))
        for value in (*module.functions, *module.global_variables):
            if not (value.is_declaration or value.name == symbol or value.name.startswith("llvm.")):
                value.linkage = "internal"
        module.verify()
        return bytes(machine.emit_object(module))


def _numba_type(hint: Any, subject: str) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if get_origin(hint) is Annotated:
        dtype, ndim = hint.__metadata__
        return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C")
    if get_origin(hint) is tuple:
        return types.BaseTuple.from_types([_numba_type(one, subject) for one in get_args(hint)])
    if hasattr(hint, "_fields"):
        fields = get_type_hints(hint, include_extras=True)
        members = [_numba_type(fields[name], f"{hint.__name__}.{name}") for name in hint._fields]
        return types.BaseTuple.from_types(members, hint)
    raise TypeError(
        f"{subject} must be annotated as int, float, bool, an array from "
        "engpar_mesh.kernels.types such as U32 or F64_2D, or a NamedTuple of those"
    )


def _type_prefetch(_context: object) -> object:
    return lambda array, index: types.none


def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> object:
    array, index = signature.args
    data = context.make_array(array)(context, builder, values[0]).data
    place = context.cast(builder, values[1], index, numba.intp)
    address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
    flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, soon, data
    form = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], form)
    builder.call(function, [address, *flags])
    return context.get_dummy_value()


type_callable(prefetch)(_type_prefetch)
lower_builtin(prefetch, types.Array, types.Integer)(_lower_prefetch)
