"""pymetis, bound to the METIS that it carries. Import it from here, and nowhere else.

The dynamic linker prefers a METIS that the process already has, such as PETSc's or our own drop-in.
That one's integers are usually half as wide, so pymetis would corrupt the heap.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from engpar_mesh.kernels.host_state import host_state_kept


def _import_pymetis() -> Any:
    # Binding deeply also bypasses a replaced malloc, so it is done only where it is needed.
    if not hasattr(os, "RTLD_DEEPBIND") or not hasattr(ctypes.CDLL(None), "METIS_PartGraphKway"):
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
    """pymetis, for calls that leave the host's state as it was."""
    with host_state_kept():
        yield _pymetis
