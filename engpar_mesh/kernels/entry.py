"""A kernel's entry point, in LLVM's language: `PyObject *entry(ndarray type, arguments)`.

It unpacks and checks the arguments, releases the GIL round the kernel, and packs the result. Doing
that through ctypes would take a microsecond or two for each array. It uses only Python's stable
ABI and the fields of an array that numpy's ABI fixes, so the same code serves later versions too.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

_INT, _SIZE, _POINTER = cgutils.int32_t, cgutils.intp_t, cgutils.voidptr_t
_VOID, _NULL = ir.VoidType(), _POINTER(None)
_CHAR = cgutils.int8_t
#: The first fields of any object, of `PyArrayObject` and of `PyArray_Descr`.
_OBJECT = {"count": ir.ArrayType(_CHAR, object.__basicsize__ - np.intp().nbytes), "class": _POINTER}
_ARRAY = {
    **_OBJECT,
    **{"data": _POINTER, "nd": _INT, "dimensions": _SIZE.as_pointer(), "strides": _POINTER},
    **{"base": _POINTER, "descr": _POINTER, "flags": _INT},
}
_DTYPE = {
    **_OBJECT,
    **{"typeobj": _POINTER, "kind": _CHAR, "type": _CHAR, "byteorder": _CHAR, "type_num": _INT},
}
_ALIGNED_IN_C_ORDER = _INT(0x101)
_SWAPPED = _CHAR(ord(np.dtype(int).newbyteorder().byteorder))
#: The dtypes that pass for one of the same width.
_DTYPES = {types.Integer: "bBhHiIlLqQ", types.Float: "fd", types.Boolean: "?"}
#: The function that converts an object to a scalar, and what it returns.
_SCALARS = {
    types.int64: ("PyLong_AsLongLong", ir.IntType(64)),
    types.float64: ("PyFloat_AsDouble", ir.DoubleType()),
    types.boolean: ("PyObject_IsTrue", _INT),
}


def entry_point(compiled: Any, symbol: str, name: str, parameters: list[str]) -> Any:
    """A module that defines `symbol`, and declares the kernel that numba has compiled."""
    context, signature = compiled.target_context, compiled.signature
    writer = _Writer(context, symbol, name)
    values = writer.members(signature.args, parameters, writer.arguments)
    function = context.declare_function(writer.builder.module, compiled.fndesc)
    thread = writer.call("PyEval_SaveThread", _POINTER)
    status, result = context.call_conv.call_function(
        writer.builder, function, signature.return_type, signature.args, values
    )
    writer.call("PyEval_RestoreThread", _VOID, thread)
    writer.require(status.is_ok, "IndexError", "an index is out of bounds, or an assertion failed")
    writer.builder.ret(writer.packed(signature.return_type, result))
    return writer.builder.module


class _Writer:
    def __init__(self, context: Any, symbol: str, name: str) -> None:
        self._context, self._name = context, name
        form = ir.FunctionType(_POINTER, [_POINTER, _POINTER])
        function = ir.Function(context.create_module(symbol), form, symbol)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._ndarray, self.arguments = function.args

    def call(self, name: str, result: Any, *arguments: Any, more: list[Any] | None = None) -> Any:
        """Call a C function. `more` are its variable arguments."""
        values = [self._text(one) if isinstance(one, str) else one for one in arguments]
        form = ir.FunctionType(result, [one.type for one in values], var_arg=more is not None)
        function = cgutils.get_or_insert_function(self.builder.module, form, name)
        return self.builder.call(function, values + (more or []))

    def require(self, condition: Any, error: str, message: str) -> None:
        """Unless it holds, raise this built-in exception."""
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            # Not through the symbols PyExc_*, which numba redefines for LLVM.
            builtins = self.call("PyEval_GetBuiltins", _POINTER)
            kind = self.call("PyDict_GetItemString", _POINTER, builtins, error)
            self.call("PyErr_SetString", _VOID, kind, f"{self._name}: {message}")
            self.builder.ret(_NULL)

    def members(self, kinds: Any, names: list[str], value: Any) -> list[Any]:
        """The items of a Python tuple, unpacked."""
        size = self.call("PyTuple_Size", _SIZE, value)
        fits = self.builder.icmp_signed("==", size, _SIZE(len(names)))
        self.require(fits, "TypeError", f"expected ({', '.join(names)})")
        return [
            self._unpacked(kind, name, self.call("PyTuple_GetItem", _POINTER, value, _SIZE(place)))
            for place, (kind, name) in enumerate(zip(kinds, names, strict=True))
        ]

    def packed(self, kind: Any, value: Any) -> Any:
        """The kernel's result, as a Python object."""
        if isinstance(kind, types.BaseTuple):
            members = list(map(self.packed, kind, cgutils.unpack_tuple(self.builder, value)))
            return self.call("Py_BuildValue", _POINTER, f"({'N' * len(kind)})", more=members)
        if kind == types.none:
            return self.call("Py_BuildValue", _POINTER, "", more=[])
        if kind == types.boolean:
            return self.call("PyBool_FromLong", _POINTER, self.builder.zext(value, _SIZE))
        return self.call(
            "Py_BuildValue", _POINTER, "L" if kind == types.int64 else "d", more=[value]
        )

    def _unpacked(self, kind: Any, name: str, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            names = [f"{name}.{field}" for field in getattr(kind, "fields", range(len(kind)))]
            return self._context.make_tuple(self.builder, kind, self.members(kind, names, value))
        if isinstance(kind, types.Array):
            return self._array(kind, name, value)
        scalar = self.call(*_SCALARS[kind], value)
        is_converted = cgutils.is_null(self.builder, self.call("PyErr_Occurred", _POINTER))
        self.require(is_converted, "TypeError", f"{name} must be of type {kind}")
        return cgutils.is_not_null(self.builder, scalar) if kind == types.boolean else scalar

    def _array(self, kind: Any, name: str, value: Any) -> Any:
        builder, context, size = self.builder, self._context, np.dtype(kind.dtype.name).itemsize
        refusal = "TypeError", f"{name} must be an array of {kind.dtype} with ndim {kind.ndim}"
        its_class = self._fields(value, _OBJECT)["class"]
        is_array = self.call("PyType_IsSubtype", _INT, its_class, self._ndarray)
        self.require(cgutils.is_not_null(builder, is_array), *refusal)

        held = self._fields(value, _ARRAY)
        dtype, fits = self._fields(held["descr"], _DTYPE), cgutils.false_bit
        for one in map(np.dtype, _DTYPES[type(kind.dtype)]):
            if one.itemsize == size:
                fits = builder.or_(
                    fits, builder.icmp_signed("==", dtype["type_num"], _INT(one.num))
                )
        fits = builder.and_(fits, builder.icmp_signed("!=", dtype["byteorder"], _SWAPPED))
        fits = builder.and_(fits, builder.icmp_signed("==", held["nd"], _INT(kind.ndim)))
        self.require(fits, *refusal)
        layout = builder.and_(held["flags"], _ALIGNED_IN_C_ORDER)
        is_ordered = builder.icmp_signed("==", layout, _ALIGNED_IN_C_ORDER)
        self.require(is_ordered, "BufferError", "an array is not in C order")

        shape = [builder.load(builder.gep(held["dimensions"], [_INT(i)])) for i in range(kind.ndim)]
        strides = [_SIZE(size)]
        for extent in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], extent))
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(held["data"], array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=_SIZE(size), meminfo=None
        )
        return array._getvalue()

    def _fields(self, address: Any, layout: dict[str, Any]) -> dict[str, Any]:
        struct = self.builder.bitcast(address, ir.LiteralStructType(layout.values()).as_pointer())
        places = (cgutils.gep_inbounds(self.builder, struct, 0, i) for i in range(len(layout)))
        return dict(zip(layout, map(self.builder.load, places), strict=True))

    def _text(self, text: str) -> Any:
        return self._context.insert_const_string(self.builder.module, text)
