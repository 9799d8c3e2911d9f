"""Where every call from C arrives. Nothing that is raised gets past here."""

import ctypes
import os
import traceback
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from engpar_mesh.kernels import library

#: As in engpar_mesh.h.
_STATUSES = {"InputError": 1, "InvalidGraphError": 2, "MeshFileError": 3, "MemoryError": 4}
_OTHER_ERROR = 5
_WORDS = ctypes.POINTER(ctypes.c_int64)
_load_extension = ExtensionFileLoader.create_module


def _dispatch(name: bytes, words: Any, count: int, message: int, size: int) -> int:
    status, text = 0, ""
    try:
        module, _, function = name.decode().partition(".")
        getattr(import_module(f"{__package__}.{module}"), function)(
            *(words[:count] if count else ())
        )
    except BaseException as error:
        known = (
            _STATUSES[kind.__name__] for kind in type(error).__mro__ if kind.__name__ in _STATUSES
        )
        status = next(known, _OTHER_ERROR)
        text = traceback.format_exc(-4) if status == _OTHER_ERROR else str(error) or "out of memory"
    write_text(message, size, text)
    return status


_callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, _WORDS, ctypes.c_int, ctypes.c_void_p, ctypes.c_int
)(_dispatch)


def write_text(address: int, size: int, text: str) -> None:
    """As many whole letters as fit, and a NUL."""
    data = text.encode(errors="replace")[: size - 1].decode(errors="ignore").encode() + b"\0"
    ctypes.memmove(address, data, len(data))


def connect(slot: int, is_ours: bool, kernels: str) -> None:
    """Put the dispatcher's address where the bridge looks for it. `is_ours` is about Python."""
    import_module("signal")  # now, while the bridge is ready to undo what that does to SIGINT
    library.PATHS.insert(0, Path(kernels))
    if is_ours:
        ExtensionFileLoader.create_module = _load_with_one_blas_thread  # type: ignore[assignment]
    ctypes.c_void_p.from_address(slot).value = ctypes.cast(_callback, ctypes.c_void_p).value


def _load_with_one_blas_thread(loader: ExtensionFileLoader, spec: ModuleSpec) -> ModuleType:
    """numpy's and scipy's copies of OpenBLAS would each start a thread per core, in every rank."""
    libc, name = ctypes.CDLL(None), b"OPENBLAS_NUM_THREADS"
    before = setting(name.decode())
    libc.setenv(name, b"1", 1)
    try:
        return _load_extension(loader, spec)
    finally:
        libc.unsetenv(name) if before is None else libc.setenv(name, os.fsencode(before), 1)


def setting(name: str) -> str | None:
    """An environment variable as the host has it now. `os.environ` is as it was at the start."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    value = getenv(name.encode())
    return None if value is None else os.fsdecode(value)
