"""ParMETIS through ctypes, as a peer only: its licence is not free.

The library is the one that PARMETIS_LIBRARY names, or else the system's. It must have 32-bit
indices and reals, as conda-forge's has, and be built for the MPI that mpi4py uses.
"""

import ctypes
import ctypes.util
import os
from functools import cache

import numpy as np

ABSENT = "needs ParMETIS; set PARMETIS_LIBRARY to the path of libparmetis"
_METIS_OK = 1
_UNCOUPLED = 2


@cache
def load():
    """The library, or None if there is none."""
    path = os.environ.get("PARMETIS_LIBRARY") or ctypes.util.find_library("parmetis")
    if not path:
        return None
    # With mpi4py's MPI loaded first, ParMETIS binds to that one and not to a second copy.
    from mpi4py import MPI  # noqa: F401

    return ctypes.CDLL(path)


def part_kway(comm, vtxdist, xadj, adjncy, nparts, *, vwgt=None, adjwgt=None, ncon=1, numflag=0):
    """ParMETIS_V3_PartKway at a tolerance of 1.05: a label per local vertex, and the edge cut."""
    parts = np.zeros(len(xadj) - 1, np.int32)
    graph = [*map(_integers, (vtxdist, xadj, adjncy, vwgt, adjwgt))]
    settings = _settings(vwgt, adjwgt, numflag, ncon, nparts)
    return _call("PartKway", comm, [*graph, *settings, _integers([0, 0, 0])], parts)


def adaptive_repart(comm, vtxdist, xadj, adjncy, parts, nparts, *, vwgt=None, itr=1000.0):
    """ParMETIS_V3_AdaptiveRepart from these parts, with each vertex's weight as its size."""
    sizes = np.ones(len(parts)) if vwgt is None else vwgt
    graph = [*map(_integers, (vtxdist, xadj, adjncy, vwgt, sizes, None))]
    settings = [*_settings(vwgt, None, 0, 1, nparts), np.array([itr], np.float32)]
    options = _integers([1, 0, 0, _UNCOUPLED])
    return _call("AdaptiveRepart", comm, [*graph, *settings, options], np.array(parts, np.int32))


def node_nd(comm, vtxdist, xadj, adjncy):
    """ParMETIS_V3_NodeND: a position per local vertex, and the sizes."""
    positions, sizes = np.zeros(len(xadj) - 1, np.int32), np.zeros(2 * len(vtxdist) - 2, np.int32)
    _run("NodeND", comm, [*map(_integers, (vtxdist, xadj, adjncy, [0], [0] * 3)), positions, sizes])
    return positions, sizes


def _integers(values):
    return None if values is None else np.ascontiguousarray(values, np.int32)


def _settings(vwgt, adjwgt, numflag, ncon, nparts):
    wgtflag = 2 * (vwgt is not None) + (adjwgt is not None)
    counts = [_integers([value]) for value in (wgtflag, numflag, ncon, nparts)]
    return [
        *counts,
        np.full(nparts * ncon, 1 / nparts, np.float32),
        np.full(ncon, 1.05, np.float32),
    ]


def _call(name, comm, arrays, parts):
    cut = _integers([0])
    _run(name, comm, [*arrays, cut, parts])
    return parts, int(cut[0])


def _run(name, comm, arrays):
    from mpi4py import MPI

    pointers = [None if a is None else ctypes.c_void_p(a.ctypes.data) for a in arrays]
    handle = ctypes.c_void_p(MPI._addressof(MPI.COMM_SELF if comm is None else comm))
    status = getattr(load(), f"ParMETIS_V3_{name}")(*pointers, handle)
    if status != _METIS_OK:
        raise RuntimeError(f"ParMETIS_V3_{name} returned {status}")
