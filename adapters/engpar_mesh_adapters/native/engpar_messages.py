"""cengpar.h: a phase of PCU's messages. The call is as in engpar.py."""

import numpy as np

from engpar_mesh.parallel.arguments import as_ranks
from engpar_mesh.parallel.arrays import Array, offsets_of
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.native.engpar_state import current_comm
from engpar_mesh_adapters.native.memory import store, view

#: The last phase's senders, offsets and bytes, which C++ reads in place.
_received: list[Array] = []


def exchange(result: int, n: int, ranks: int, sizes: int, data: int, addresses: int) -> None:
    """The result is the number of messages received. They are in the order of their senders."""
    comm = current_comm()
    with comm.together("PCU_Comm_Send"):
        given = view(ranks, np.int32, "ranks", n)
        receivers = as_ranks(given, "PCU_Comm_Pack", np.arange(n), "message", comm.size)
        offsets = offsets_of(view(sizes, np.int64, "sizes", n))
    plan = Exchange(comm, receivers)
    arrived = plan.forward_ragged(offsets, view(data, np.uint8, "data", int(offsets[-1])))
    _received[:] = [plan.sources.astype(np.int32), *arrived]
    store(addresses, np.int64, [array.ctypes.data for array in _received])
    store(result, np.int64, len(_received[0]))
