"""The host program's MPI, whichever library that is."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engpar_mesh.parallel.errors import InputError

if TYPE_CHECKING:
    from mpi4py import MPI

NO_COMM = -1
_NOT_RUNNING = "MPI is not running; call MPI_Init first, and MPI_Finalize last"


def host_mpi() -> Any:
    """mpi4py's module, on the library that the host has started."""
    mpi = sys.modules.get("mpi4py.MPI") or _import_mpi()
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise InputError(f"{_NOT_RUNNING}. If it is, mpi4py does not fit it; build mpi4py with it")
    return mpi


def _import_mpi() -> Any:
    # A library that the host opened for itself alone is hidden, and mpi4py would load another.
    for path in set(
        re.findall(rb"(?m)/.*/libmpi(?:ch|_\w+)?\.so[.\d]*$", Path("/proc/self/maps").read_bytes())
    ):
        ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD | os.RTLD_GLOBAL)
    if not hasattr(ctypes.CDLL(None), "MPI_Initialized"):
        raise InputError(f"{_NOT_RUNNING}, and link MPI as a shared library")
    import mpi4py

    mpi4py.rc.initialize = mpi4py.rc.finalize = False
    mpi4py.rc.errors = "default"  # leave the host's error handlers alone
    from mpi4py import MPI

    return MPI


def fortran_comm(handle: int) -> MPI.Comm | None:
    return None if handle == NO_COMM else _checked(host_mpi().Comm.f2py(handle))


def comm_at(address: int, is_fortran: bool) -> MPI.Comm:
    """The communicator that a pointer leads to."""
    if not address:
        raise InputError("comm is NULL")
    if is_fortran:
        return _checked(host_mpi().Comm.f2py(ctypes.c_int.from_address(address).value))
    handle = int.from_bytes(ctypes.string_at(address, _handle_size()), sys.byteorder)
    return _checked(host_mpi().Comm.fromhandle(handle))


@cache
def _handle_size() -> int:
    return int(host_mpi()._sizeof(host_mpi().Comm))


def _checked(comm: MPI.Comm) -> MPI.Comm:
    if not comm:
        raise InputError("comm is MPI_COMM_NULL, but must be one that this rank belongs to")
    return comm


def say(line: str, is_error: bool = False) -> None:
    """Print after whatever the host has printed through C."""
    ctypes.CDLL(None).fflush(None)
    os.write(2 if is_error else 1, f"{line}\n".encode(errors="replace"))
