"""Calling METIS without changing the state of the program that we run in."""

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

#: More than any system's `struct sigaction` takes.
_SIGACTION_BYTES = 512
#: The size of the C library's default random state, so that a seed gives METIS the same numbers.
_RANDOM_BYTES = 128

_libc = ctypes.CDLL(None)
_libc.initstate.restype = _libc.setstate.restype = ctypes.c_void_p
_one_at_a_time = threading.Lock()


@contextmanager
def host_state_kept() -> Iterator[None]:
    """Leave the host's `rand()` and signal handlers as they were.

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
            yield
        finally:
            _libc.setstate(ctypes.c_void_p(host_state))
            for number, action in zip(numbers, actions, strict=True):
                _libc.sigaction(number, action, None)
