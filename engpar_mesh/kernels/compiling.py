"""Numba kernels, compiled on first use.

Kernels allocate nothing, so they run without reference counting, which would dominate their inner
loops. Each must always be called with the same types, or it is compiled again.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, event
from numba.extending import intrinsic

from engpar_mesh.kernels.cache import KernelCache
from engpar_mesh.kernels.threads import stop_if_abandoned
from engpar_mesh.parallel.arrays import Array, frozen

P = ParamSpec("P")
T = TypeVar("T")

#: Casts within kernels. An unsigned index is not tested for being negative.
u32 = cast(Callable[[float], int], np.uint32)
i64 = cast(Callable[[float], int], np.int64)

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_announce: ContextVar[Callable[[], None]] = ContextVar("announce", default=lambda: None)


def inlined(function: Callable[P, T]) -> Callable[P, T]:
    """Compile a function that only kernels call."""
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Callable[P, T], compiler(function))


def kernel(function: Callable[P, T]) -> Callable[P, T]:
    """Compile a function that Python calls."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        stop_if_abandoned()
        if not dispatcher.overloads:
            _compile(dispatcher, tuple(map(numba.typeof, args)))
        return cast(T, dispatcher(*args, **kwargs))

    return call


def _compile(dispatcher: Any, signature: tuple[object, ...]) -> None:
    """Load a kernel, or compile it while other processes wait for the result."""
    with ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _Announcer()))
        cache = None
        with suppress(RuntimeError):  # no folder is writable
            cache = KernelCache(dispatcher.py_func)
        if cache is not None:
            dispatcher._cache = cache
            if cache.is_empty:
                _announce.get()()
            stack.enter_context(cache.locked())
        dispatcher.compile(signature)


def _prefetch(_typing: object, array: Any, index: Any) -> tuple[object, object]:
    def generate(context: Any, builder: Any, _signature: object, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        place = context.cast(builder, values[1], index, numba.intp)
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, soon, data
        form = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], form)
        builder.call(function, [address, *flags])

    return numba.void(array, index), generate


#: Within a kernel, start loading `array[index]` of a flat array. Any index is safe.
prefetch = cast(Callable[[Array, int], None], intrinsic(_prefetch))


def unsigned(indices: Array) -> Array:
    """A read-only view of int32 indices, which spares kernels the test for negative ones."""
    return frozen(np.ascontiguousarray(indices).view(np.uint32))


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` before this process compiles a kernel, or waits for another to."""
    token = _announce.set(announce)
    try:
        yield
    finally:
        _announce.reset(token)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _announce.get()()

    def on_end(self, _: object) -> None:
        pass
