"""Where ParMETIS's and METIS's calls arrive: their codes, their messages, and the log."""

import time
from importlib import import_module

import numpy as np

from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import EngparError
from engpar_mesh_adapters.native.dispatch import setting
from engpar_mesh_adapters.native.dropin_call import Call
from engpar_mesh_adapters.native.host import comm_at, say
from engpar_mesh_adapters.native.memory import store, text

_OK, _ERROR_INPUT, _ERROR_MEMORY, _ERROR = 1, -2, -3, -4


def serve(
    code: int,
    symbol: int,
    is_fortran: int,
    idx_width: int,
    real_width: int,
    metis_minor: int,
    *pointers: int,
) -> None:
    name, began = text(symbol, "the call's name"), time.perf_counter()
    is_parallel = name.startswith("ParMETIS")
    call = Call(
        Comm(), np.dtype(f"i{idx_width // 8}"), np.dtype(f"f{real_width // 8}"), metis_minor
    )
    try:
        if is_parallel:
            call.comm, pointers = Comm.of(comm_at(pointers[-1], bool(is_fortran))), pointers[:-1]
        served = import_module(
            f"{__package__}.{'parmetis' if is_parallel else 'metis'}_calls"
        ).CALLS
        outcome = served[name](call, *pointers)
    except (EngparError, MemoryError) as error:
        if call.comm.rank == 0 or isinstance(error, MemoryError):
            say(f"engpar-mesh: {name}: error: {str(error) or 'out of memory'}", is_error=True)
        serial = _ERROR_MEMORY if isinstance(error, MemoryError) else _ERROR_INPUT
        store(code, np.int64, _ERROR if is_parallel else serial)
        return
    if call.comm.rank == 0 and setting("ENGPAR_MESH_LOG") not in (None, "", "0"):
        say(
            f"engpar-mesh: {name}: {outcome}, in {time.perf_counter() - began:.2f} s", is_error=True
        )
    store(code, np.int64, _OK)
