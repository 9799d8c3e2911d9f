"""Kernels: Python functions that run as machine code, without the GIL.

The code comes from the library that the package's build made. If that lacks a kernel, as after an
edit, numba compiles it on first use. Kernels allocate nothing, so they need no runtime, and no
reference counting, which would dominate their inner loops. Their annotations, from `types.py`,
are their signatures.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial, wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from engpar_mesh.kernels import library
from engpar_mesh.kernels.intrinsics import prefetch as prefetch
from engpar_mesh.kernels.sources import symbol_of
from engpar_mesh.kernels.threads import stop_if_abandoned
from engpar_mesh.parallel.arrays import Array

P = ParamSpec("P")
T = TypeVar("T")

#: Casts within kernels. An unsigned index is not tested for being negative.
u32 = cast(Callable[[float], int], np.uint32)
i64 = cast(Callable[[float], int], np.int64)

#: The kernels of the modules imported so far.
KERNELS: list[Callable[..., Any]] = []

_ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.py_object)
_announce: ContextVar[Callable[[], None]] = ContextVar("announce", default=lambda: None)


class _Inlined:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _numba_type_(self) -> object:
        """Numba asks for this when it meets the function in a kernel."""
        from engpar_mesh.kernels.jit import type_of_inlined

        return type_of_inlined(self._function)


def inlined(function: Callable[P, T]) -> Callable[P, T]:
    """A function that only kernels call. It is compiled for the types that they pass."""
    return cast(Callable[P, T], _Inlined(function))


def kernel(function: Callable[P, T]) -> Callable[P, T]:
    """A function that Python calls, with positional arguments."""
    KERNELS.append(function)
    symbol_of(function)  # now, while the files are still those that were imported
    entry: Callable[[tuple[object, ...]], T] | None = None

    @wraps(function)
    def call(*args: object) -> T:
        nonlocal entry
        stop_if_abandoned()
        if entry is None:
            entry = partial(_ENTRY(_address(function)), np.ndarray)
        try:
            return entry(args)
        except BufferError:
            return _call_on_copies(entry, args)

    return cast(Callable[P, T], call)


def _address(function: Callable[..., Any]) -> int:
    checks_bounds = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")
    if not checks_bounds and (address := library.find(symbol_of(function))):
        return address
    from engpar_mesh.kernels.cache import load

    return load(function, _announce.get())


def _call_on_copies(entry: Callable[[tuple[object, ...]], T], args: tuple[object, ...]) -> T:
    """Call a kernel whose arrays are not all in C order, and copy back what it writes."""
    copies: list[tuple[Array, Array, Array]] = []

    def in_order(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(in_order, value))
        if not isinstance(value, np.ndarray) or (value.flags.c_contiguous and value.flags.aligned):
            return value
        copies.append((value, before := value.copy(), after := before.copy()))
        return after

    result = entry(in_order(args))
    for array, before, after in copies:
        if before.tobytes() != after.tobytes():  # other threads may be writing the rest
            np.copyto(array, after, where=before != after)
    return result


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` before this process compiles a kernel, or waits for another to."""
    token = _announce.set(announce)
    try:
        yield
    finally:
        _announce.reset(token)
