"""The caller's memory as arrays, and our objects as handles. An address of 0 is NULL."""

import ctypes
import os
from itertools import count
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError

T = TypeVar("T")

_serials = count(1)
# ctypes' own arrays would make a type for every size.
_memory_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_WRITABLE = 0x200


def view(address: int, dtype: DTypeLike, name: str, *shape: int) -> Array:
    """The caller's own memory. With no entries, it may be NULL."""
    if min(shape, default=0) < 0:
        raise InputError(f"{name} cannot have {min(shape)} entries")
    size = int(np.prod(shape, dtype=object)) * np.dtype(dtype).itemsize
    if not size:
        return np.empty(shape, dtype)
    if not address:
        raise InputError(f"{name} is NULL")
    return np.frombuffer(_memory_at(address, size, _WRITABLE), dtype).reshape(shape)


def optional(address: int, dtype: DTypeLike, name: str, *shape: int) -> Array | None:
    return view(address, dtype, name, *shape) if address else None


def store(address: int, dtype: DTypeLike, values: ArrayLike) -> None:
    """Write a result, unless the caller wants none."""
    if address:
        view(address, dtype, "a result", *np.shape(values))[...] = values


def real(address: int) -> float:
    return ctypes.c_double.from_address(address).value


def text(address: int, name: str) -> str:
    if not address:
        raise InputError(f"{name} is NULL")
    return os.fsdecode(ctypes.string_at(address))


def choice(number: int, choices: list[T], name: str) -> T:
    """What one of the header's constants stands for."""
    if not 0 <= number < len(choices):
        raise InputError(f"{name} must be one of its constants in engpar_mesh.h, not {number}")
    return choices[number]


class Handles(Generic[T]):
    """A handle is a serial number and no address, so a stale one is an error and no crash."""

    def __init__(self, noun: str) -> None:
        self._noun, self._objects = noun, dict[int, T]()

    def add(self, value: T) -> int:
        self._objects[handle := next(_serials)] = value
        return handle

    def __getitem__(self, handle: int) -> T:
        if handle not in self._objects:
            raise InputError(f"the {self._noun} was never created, or has been freed")
        return self._objects[handle]

    def pop(self, handle: int) -> T:
        value = self[handle]
        del self._objects[handle]
        return value
