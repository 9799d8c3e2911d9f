"""A kernel's entry point, in LLVM's language: `PyObject *entry(PyObject *arguments)`.

It unpacks and checks the arguments, releases the GIL round the kernel, and packs the result. Doing
that through ctypes would take a microsecond or two for each array. It calls only Python's stable
ABI, so the same code serves every version of Python and numpy.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

_INT, _SIZE, _POINTER = cgutils.int32_t, cgutils.intp_t, cgutils.voidptr_t
_VOID, _NULL = ir.VoidType(), _POINTER(None)
#: `Py_buffer`.
_VIEW = {
    **{"buf": _POINTER, "obj": _POINTER, "len": _SIZE, "itemsize": _SIZE, "readonly": _INT},
    **{"ndim": _INT, "format": _POINTER, "shape": _SIZE.as_pointer(), "strides": _POINTER},
    **{"suboffsets": _POINTER, "internal": _POINTER},
}
_STRIDES_AND_FORMAT = 0x1C
#: A buffer's format is one of these letters, after a mark of the byte order or none.
_FORMATS = {types.Integer: "bBhHiIlLqQ", types.Float: "fd", types.Boolean: "?"}
#: For `PyArg_ParseTuple`: the letter, and what it stores.
_PARSED = {
    types.Array: ("O", _POINTER),
    types.Integer: ("L", ir.IntType(64)),
    types.Float: ("d", ir.DoubleType()),
    types.Boolean: ("p", _INT),
}


def entry_point(compiled: Any, symbol: str, name: str, parameters: list[str]) -> Any:
    """A module that defines `symbol`, and declares the kernel that numba has compiled."""
    context, signature = compiled.target_context, compiled.signature
    writer = _Writer(context, symbol, name)
    values = writer.arguments(signature.args, parameters)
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
        form = ir.FunctionType(_POINTER, [_POINTER])
        function = ir.Function(context.create_module(symbol), form, symbol)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._view = self.builder.alloca(ir.LiteralStructType(_VIEW.values()))

    def call(self, name: str, result: Any, *arguments: Any, more: list[Any] | None = None) -> Any:
        """Call a C function. `more` are its variable arguments."""
        values = [self._text(one) if isinstance(one, str) else one for one in arguments]
        form = ir.FunctionType(result, [one.type for one in values], var_arg=more is not None)
        function = cgutils.get_or_insert_function(self.builder.module, form, name)
        return self.builder.call(function, values + (more or []))

    def require(self, condition: Any, error: str | None = None, message: str = "") -> None:
        """Unless it holds, raise this error, or else the one that is already set."""
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            if error is not None:
                # Not through the symbols PyExc_*, which numba redefines for LLVM.
                builtins = self.call("PyEval_GetBuiltins", _POINTER)
                kind = self.call("PyDict_GetItemString", _POINTER, builtins, error)
                self.call("PyErr_SetString", _VOID, kind, f"{self._name}: {message}")
            self.builder.ret(_NULL)

    def arguments(self, kinds: Any, names: list[str]) -> list[Any]:
        """The kernel's arguments, from Python's tuple of them."""
        slots: list[Any] = []

        def pattern(kind: Any) -> str:
            if isinstance(kind, types.BaseTuple):
                return f"({''.join(map(pattern, kind))})"
            letter, stored = _PARSED[type(kind)]
            slots.append(self.builder.alloca(stored))
            return letter

        letters = f"{''.join(map(pattern, kinds))}:{self._name}"
        parsed = self.call(
            "PyArg_ParseTuple", _INT, *self.builder.function.args, letters, more=slots
        )
        self.require(cgutils.is_not_null(self.builder, parsed))
        leaves = map(self.builder.load, slots)
        return [self._value(kind, name, leaves) for kind, name in zip(kinds, names, strict=True)]

    def packed(self, kind: Any, value: Any) -> Any:
        """The kernel's result, as a Python object."""
        if isinstance(kind, types.BaseTuple):
            members = list(map(self.packed, kind, cgutils.unpack_tuple(self.builder, value)))
            return self.call("Py_BuildValue", _POINTER, f"({'N' * len(kind)})", more=members)
        if kind == types.none:
            return self.call("Py_BuildValue", _POINTER, "", more=[])
        if kind == types.boolean:
            return self.call("PyBool_FromLong", _POINTER, self.builder.zext(value, _SIZE))
        return self.call("Py_BuildValue", _POINTER, _PARSED[type(kind)][0], more=[value])

    def _value(self, kind: Any, name: str, leaves: Iterator[Any]) -> Any:
        if isinstance(kind, types.BaseTuple):
            fields = zip(kind, getattr(kind, "fields", range(len(kind))), strict=True)
            members = [self._value(one, f"{name}.{field}", leaves) for one, field in fields]
            return self._context.make_tuple(self.builder, kind, members)
        if isinstance(kind, types.Array):
            return self._array(kind, name, next(leaves))
        leaf = next(leaves)
        return cgutils.is_not_null(self.builder, leaf) if kind == types.boolean else leaf

    def _array(self, kind: Any, name: str, value: Any) -> Any:
        """The caller's tuple keeps the array alive, so its buffer is released at once."""
        builder, context, view = self.builder, self._context, self._view
        refusal = "TypeError", f"{name} must be an array of {kind.dtype} with ndim {kind.ndim}"
        failed = self.call("PyObject_GetBuffer", _INT, value, view, _INT(_STRIDES_AND_FORMAT))
        self.require(cgutils.is_null(builder, failed), *refusal)
        held = dict(zip(_VIEW, cgutils.unpack_tuple(builder, builder.load(view)), strict=True))
        is_ordered = self.call("PyBuffer_IsContiguous", _INT, view, cgutils.int8_t(ord("C")))
        self.call("PyBuffer_Release", _VOID, view)  # numpy keeps the shape and format

        size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        known = self.call("strspn", _SIZE, held["format"], "@=<" + _FORMATS[type(kind.dtype)])
        fits = cgutils.is_null(builder, builder.load(builder.gep(held["format"], [known])))
        for found, declared in (held["itemsize"], _SIZE(size)), (held["ndim"], _INT(kind.ndim)):
            fits = builder.and_(fits, builder.icmp_signed("==", found, declared))
        self.require(fits, *refusal)
        is_ordered = cgutils.is_not_null(builder, is_ordered)
        self.require(is_ordered, "BufferError", f"{name} is not in C order")

        shape = [builder.load(builder.gep(held["shape"], [_INT(i)])) for i in range(kind.ndim)]
        strides = [_SIZE(size)]
        for extent in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], extent))
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(held["buf"], array.data.type)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=_SIZE(size), meminfo=None
        )
        return array._getvalue()

    def _text(self, text: str) -> Any:
        return self._context.insert_const_string(self.builder.module, text)
