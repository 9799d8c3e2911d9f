"""pymetis, bound to the METIS that it carries. Import it from here, and nowhere else.

The dynamic linker prefers a METIS that the process already has, such as PETSc's or our own drop-in.
That one's integers are usually half as wide, so pymetis would corrupt the heap.
"""

import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

#: More than any system's `struct sigaction` takes.
_SIGACTION_BYTES = 512
#: The size of the C library's default random state, so that a seed gives METIS the same numbers.
_RANDOM_BYTES = 128

_libc = ctypes.CDLL(None)
_libc.initstate.restype = _libc.setstate.restype = ctypes.c_void_p
_one_at_a_time = threading.Lock()


def _import_pymetis() -> Any:
    # Binding deeply also bypasses a replaced malloc, so it is done only where it is needed.
    if not hasattr(os, "RTLD_DEEPBIND") or not hasattr(_libc, "METIS_PartGraphKway"):
        return import_module("pymetis")
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        return import_module("pymetis")
    finally:
        sys.setdlopenflags(flags)


_pymetis = _import_pymetis()


@contextmanager
def borrowed_metis() -> Iterator[Any]:
    """pymetis, for calls that leave the host's `rand()` and signal handlers as they were.

    METIS seeds `rand()`, and puts the handlers that it replaces back without their flags.
    """
    numbers = signal.SIGTERM, signal.SIGABRT
    actions = [ctypes.create_string_buffer(_SIGACTION_BYTES) for _ in numbers]
    own_state = ctypes.create_string_buffer(_RANDOM_BYTES)
    with _one_at_a_time:
        for number, action in zip(numbers, actions, strict=True):
            _libc.sigaction(number, None, action)
        host_state = _libc.initstate(1, own_state, ctypes.c_size_t(_RANDOM_BYTES))
        try:
            yield _pymetis
        finally:
            _libc.setstate(ctypes.c_void_p(host_state))
            for number, action in zip(numbers, actions, strict=True):
                _libc.sigaction(number, action, None)
