"""Where ParMETIS's and METIS's calls arrive, and their codes."""

from importlib import import_module

import numpy as np

from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import EngparError
from engpar_mesh_adapters.native.dropin_call import MetisCall
from engpar_mesh_adapters.native.host import comm_at
from engpar_mesh_adapters.native.memory import store, text, view

_OK, _ERROR_INPUT, _ERROR_MEMORY, _ERROR = 1, -2, -3, -4


def serve(
    code: int,
    symbol: int,
    is_fortran: int,
    idx_width: int,
    real_width: int,
    options: int,
    scope: int,
    arguments: int,
    count: int,
) -> None:
    name, pointers = text(symbol, "the call's name"), view(arguments, np.uintp, "", count).tolist()
    is_parallel = name.startswith("ParMETIS")
    places = (one.split("=") for one in text(options, "the build's options").split())
    call = MetisCall(
        name,
        np.dtype(f"i{idx_width // 8}"),
        np.dtype(f"f{real_width // 8}"),
        {option: int(place) for option, place in places},
        scope,
    )
    try:
        if is_parallel:
            call.comm = Comm.of(comm_at(pointers.pop(), bool(is_fortran)))
        served = import_module(f"{__package__}.{'parmetis' if is_parallel else 'metis'}_calls")
        call.log(served.CALLS[name](call, *pointers))
        store(code, np.int64, _OK)
    except (EngparError, MemoryError) as error:
        call.print_error(error)
        serial = _ERROR_MEMORY if isinstance(error, MemoryError) else _ERROR_INPUT
        store(code, np.int64, _ERROR if is_parallel else serial)
