"""The kernels, compiled ahead of time into one shared library. Using it needs no numba."""

import ctypes
from functools import cache
from pathlib import Path

#: Where the package's build puts it.
PACKAGED = Path(__file__).with_name("libengpar_mesh_kernels.so")
#: The libraries to look in. A program that `build-native` serves adds the one in its prefix.
PATHS = [PACKAGED]


def find(symbol: str) -> int | None:
    """The address of a kernel's entry point, if a library has it."""
    for path in PATHS:
        if (entry := getattr(_opened(path), symbol, None)) is not None:
            return ctypes.cast(entry, ctypes.c_void_p).value
    return None


@cache
def _opened(path: Path) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(str(path))
    except OSError:  # absent, or built for another kind of machine
        return None
