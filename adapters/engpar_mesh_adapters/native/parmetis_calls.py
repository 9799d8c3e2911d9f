"""ParMETIS's calls, with its manual's arguments as addresses. Each returns its line for the log."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import engpar_mesh as em
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.rearranging import with_coords
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.native.dropin_call import Goals, MetisCall, migration_cost
from engpar_mesh_adapters.native.memory import optional, store, view
from engpar_mesh_adapters.parmetis import graph_of_lists

_COUPLED = 1
#: RefineKway has no price for moving, but is to stay near its start.
_REFINING_COST = 0.25


class _CsrArguments:
    """This rank's rows of a distributed graph or mesh. Reading them is local."""

    def __init__(
        self, call: MetisCall, names: str, dist: int, pointers: int, entries: int, numflag: int
    ) -> None:
        name, rest = names.split(maxsplit=1)
        self.call, self.base = call, call.number(numflag, "numflag", 0, 1)
        self.dist, self.count = _distribution(call, dist, name)
        self.offsets, self.entries = call.rows(pointers, entries, rest, self.count, self.base)
        self.vwgt: Array | None = None
        self.adjwgt: Array | None = None

    def read_goals(
        self,
        vwgt: int,
        adjwgt: int,
        wgtflag: int,
        ncon: int,
        nparts: int,
        tpwgts: int,
        ubvec: int,
        options: int,
    ) -> Goals:
        call, flag = self.call, self.call.number(wgtflag, "wgtflag", 0, 3)
        columns = call.number(ncon, "ncon", 1)
        if flag & 2:
            self.vwgt = call.integers(
                vwgt, "the vertex weights, which wgtflag names,", self.count, columns
            )
        if flag & 1 and adjwgt >= 0:
            self.adjwgt = call.integers(adjwgt, "adjwgt, which wgtflag names,", len(self.entries))
        tolerances = call.tolerances(ubvec, columns) if ubvec else np.full(columns, 1.05)
        used = columns if flag & 2 else 1
        return call.goals(nparts, columns, used, tpwgts, tolerances, _option(call, options, 2, 0))

    def graph(self) -> Graph:
        lists = self.dist, self.offsets, self.entries, self.vwgt, self.adjwgt
        return graph_of_lists(self.call.comm, *lists, self.base)

    def dual(self, common: int) -> Graph:
        lists, comm = (self.dist, self.offsets, self.entries), self.call.comm.public
        return em.from_parmetis_mesh(
            *lists, elmwgt=self.vwgt, ncommonnodes=common, numflag=self.base, comm=comm
        )

    def answer(
        self, result: "em.PartitionResult", goals: Goals, labels: Array, edgecut: int
    ) -> str:
        labels[...] = goals.names[result.parts] + self.base
        return self.call.report(result, edgecut)


def _distribution(call: MetisCall, address: int, name: str) -> tuple[Array, int]:
    bounds = call.integers(address, name, call.comm.size + 1)
    # ParMETIS refuses an empty graph, which is also how wider integers may read.
    if bounds[0] not in (0, 1) or bounds[-1] == bounds[0] or (bounds[1:] < bounds[:-1]).any():
        raise call.other_width(f"{name} must rise from 0 or 1, but is {listing(bounds)}")
    return bounds, int(np.diff(bounds)[call.comm.rank])


def _option(call: MetisCall, options: int, place: int, default: int) -> int:
    """The rest need not exist unless the first is set."""
    if not options or not call.integers(options, "options"):
        return default
    return int(call.integers(options, "options", place + 1)[place])


def _coords(call: MetisCall, ndims: int, xyz: int, count: int) -> Array:
    return view(xyz, call.real, "xyz", count, call.number(ndims, "ndims", 1))


def _part_kway(
    call: MetisCall,
    vtxdist: int,
    xadj: int,
    adjncy: int,
    vwgt: int,
    adjwgt: int,
    wgtflag: int,
    numflag: int,
    *rest: int,
) -> str:
    """The rest may start with ndims and xyz."""
    *geometry, ncon, nparts, tpwgts, ubvec, options, edgecut, part = rest
    with call.comm.together():
        rows = _CsrArguments(call, "vtxdist xadj adjncy", vtxdist, xadj, adjncy, numflag)
        goals = rows.read_goals(vwgt, adjwgt, wgtflag, ncon, nparts, tpwgts, ubvec, options)
        labels = call.integers(part, "part", rows.count)
        coords = _coords(call, geometry[0], geometry[1], rows.count) if geometry else None
    result = em.partition(with_coords(rows.graph(), coords), **goals.keywords)
    return rows.answer(result, goals, labels, edgecut)


def _part_geom(call: MetisCall, vtxdist: int, ndims: int, xyz: int, part: int) -> str:
    with call.comm.together():
        bounds, count = _distribution(call, vtxdist, "vtxdist")
        coords, labels = _coords(call, ndims, xyz, count), call.integers(part, "part", count)
    g = Graph(call.comm)
    g.construct_verts(True, bounds[call.comm.rank] + np.arange(count), coords=coords)
    g.construct_ghosts()
    result = em.partition(g, method="rcb")
    labels[...] = result.parts
    return call.report(result, 0)


def _part_mesh_kway(
    call: MetisCall,
    elmdist: int,
    eptr: int,
    eind: int,
    elmwgt: int,
    wgtflag: int,
    numflag: int,
    *rest: int,
) -> str:
    ncon, ncommonnodes, nparts, tpwgts, ubvec, options, edgecut, part = rest
    with call.comm.together():
        rows = _CsrArguments(call, "elmdist eptr eind", elmdist, eptr, eind, numflag)
        goals = rows.read_goals(elmwgt, -1, wgtflag, ncon, nparts, tpwgts, ubvec, options)
        labels, common = (
            call.integers(part, "part", rows.count),
            call.number(ncommonnodes, "ncommonnodes", 1),
        )
    return rows.answer(em.partition(rows.dual(common), **goals.keywords), goals, labels, edgecut)


def _adaptive_repart(
    call: MetisCall, vtxdist: int, xadj: int, adjncy: int, vwgt: int, vsize: int, *rest: int
) -> str:
    adjwgt, wgtflag, numflag, ncon, nparts, tpwgts, ubvec, itr, options, edgecut, part = rest
    comm = call.comm
    with comm.together():
        rows = _CsrArguments(call, "vtxdist xadj adjncy", vtxdist, xadj, adjncy, numflag)
        goals = rows.read_goals(vwgt, adjwgt, wgtflag, ncon, nparts, tpwgts, ubvec, options)
        labels, given = (
            call.integers(part, "part", rows.count),
            optional(vsize, call.idx, "vsize", rows.count),
        )
        sizes = np.ones(rows.count) if given is None else given
        ratio = None if itr < 0 else float(view(itr, call.real, "itr"))
        if ratio is not None and not 0 < ratio < np.inf:
            raise InputError(f"itr must be positive, not {ratio}")
        is_coupled = (
            call.number(nparts, "nparts") == comm.size
            and _option(call, options, 3, _COUPLED) == _COUPLED
        )
    g, start = (
        rows.graph(),
        goals.labels_of(np.full(rows.count, comm.rank) if is_coupled else labels - rows.base),
    )
    cost = _REFINING_COST
    if ratio is not None:  # ParMETIS minimises itr * cut + the sizes moved
        cost = migration_cost(g, start, len(goals.names), sizes, 1 / ratio)
    result = em.balance(g, start, migration_cost=cost, sizes=sizes, **goals.keywords)
    return rows.answer(result, goals, labels, edgecut)


def _refine_kway(call: MetisCall, *arguments: int) -> str:
    return _adaptive_repart(call, *arguments[:4], 0, *arguments[4:11], -1, *arguments[11:])


def _mesh_to_dual(
    call: MetisCall,
    elmdist: int,
    eptr: int,
    eind: int,
    numflag: int,
    ncommonnodes: int,
    *results: int,
) -> str:
    with call.comm.together():
        rows = _CsrArguments(call, "elmdist eptr eind", elmdist, eptr, eind, numflag)
        common = call.number(ncommonnodes, "ncommonnodes", 1)
        places = [view(address, np.uintp, "the place for xadj or adjncy") for address in results]
    g = rows.dual(common)
    arrays = em.to_parmetis(g, dtype=call.idx.type, numflag=rows.base)
    allocate = ctypes.CDLL(None).malloc
    allocate.restype, allocate.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    with call.comm.together():
        for place, values in zip(places, (arrays.xadj, arrays.adjncy), strict=True):
            if not (address := allocate(values.nbytes + 1)):
                raise MemoryError
            place[...] = address
            store(address, call.idx, values)
    return f"{g.n_global} elements on {call.comm.size} ranks"


def _node_nd(
    is_v32: bool, call: MetisCall, vtxdist: int, xadj: int, adjncy: int, *rest: int
) -> str:
    keywords: dict[str, Any] = {}
    with call.comm.together():
        rows = _CsrArguments(call, "vtxdist xadj adjncy", vtxdist, xadj, adjncy, rest[is_v32])
        positions = call.integers(rest[-2], "order", rows.count)
        if is_v32:
            vwgt, *_, ubfrac, seed, _, _, _ = rest
            rows.vwgt = optional(vwgt, call.idx, "vwgt", rows.count)
            keywords["seed"] = int(call.integers(seed, "seed")) % 2**32 if seed else 0
            if ubfrac:
                keywords["tolerance"] = min(round(float(view(ubfrac, call.real, "ubfrac")), 6), 1.9)
        else:
            keywords["seed"] = _option(call, rest[1], 2, 0) % 2**32
    ordering = em.nested_dissection(rows.graph(), **keywords)
    positions[...] = ordering.positions + rows.base
    store(rest[-1], call.idx, ordering.sizes)
    return f"{ordering.sizes.sum()} vertices on {call.comm.size} ranks"


CALLS: dict[str, Callable[..., str]] = {
    "ParMETIS_V3_PartKway": _part_kway,
    "ParMETIS_V3_PartGeomKway": _part_kway,
    "ParMETIS_V3_PartGeom": _part_geom,
    "ParMETIS_V3_PartMeshKway": _part_mesh_kway,
    "ParMETIS_V3_AdaptiveRepart": _adaptive_repart,
    "ParMETIS_V3_RefineKway": _refine_kway,
    "ParMETIS_V3_Mesh2Dual": _mesh_to_dual,
    "ParMETIS_V3_NodeND": partial(_node_nd, False),
    "ParMETIS_SerialNodeND": partial(_node_nd, False),
    "ParMETIS_V32_NodeND": partial(_node_nd, True),
}
