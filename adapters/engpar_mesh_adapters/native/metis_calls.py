"""METIS's partitioning calls, with its manual's arguments as addresses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import engpar_mesh as em
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import Array, row_of_entries, run_starts, scramble
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.adjacency import sharing
from engpar_mesh_adapters.native.dropin_call import Call
from engpar_mesh_adapters.native.memory import optional, view
from engpar_mesh_adapters.native.metis_options import OPTIONS

_RECURSIVE, _VOLUME = 0, 1


@dataclass
class _Job:
    """What the graph and mesh calls both take."""

    call: Call
    options: int
    vwgt: int
    vsize: int
    nparts: int
    tpwgts: int
    objval: int

    def option(self, name: str, default: int, high: int = 2**31 - 1) -> int:
        place = OPTIONS[self.call.metis_minor].index(name)
        value = (
            self.call.integers(self.options, "options", place + 1)[place] if self.options else -1
        )
        low = -(2**63) if name == "SEED" else 0
        return default if value == -1 else as_integer(value, f"METIS_OPTION_{name}", low, high)

    @property
    def base(self) -> int:
        return self.option("NUMBERING", 0, 1)

    def run(
        self,
        xadj: Array,
        adjncy: Array,
        adjwgt: Array | None,
        is_recursive: bool,
        ncon: int = 1,
        ubvec: int = 0,
    ) -> tuple[Array, str]:
        """For rows that count from 0: the labels from 0, and the line for the log."""
        call, count = self.call, len(xadj) - 1
        vwgt = optional(self.vwgt, call.idx, "vwgt", count, ncon)
        tolerances = optional(ubvec, call.real, "ubvec", ncon)
        if tolerances is None:
            usual = 30 if not is_recursive else 1 if ncon == 1 else 10
            tolerances = np.full(ncon, 1 + self.option("UFACTOR", usual) / 1000)
        used, seed = 1 if vwgt is None else ncon, self.option("SEED", 0, 2**63)
        goals = call.goals(self.nparts, ncon, used, self.tpwgts, tolerances, seed)
        lists = np.array([0, count]) + self.base, xadj + self.base, adjncy + self.base
        g = em.from_parmetis(*lists, vwgt=vwgt, adjwgt=adjwgt, numflag=self.base)
        if self.option("OBJTYPE", 0, _VOLUME) == _VOLUME:
            g = _by_volume(g, xadj, adjncy, optional(self.vsize, call.idx, "vsize", count))
        keywords: dict[str, Any] = goals.keywords
        keywords["connected"] = "edges" if self.option("CONTIG", 0, 1) else False
        tries = (
            em.partition(g, **keywords | {"seed": keywords["seed"] + extra})
            for extra in range(max(self.option("NCUTS", 1), 1))
        )
        best = min(tries, key=lambda result: (not result.met, sum(result.report.volume.values())))
        return goals.names[best.parts], call.report(best, self.objval)


def _by_volume(g: Graph, xadj: Array, adjncy: Array, vsize: Array | None) -> Graph:
    """A vertex is sent to each other part that its neighbourhood touches. Edges only connect."""
    ids, edges, hypergraph = g.owned_ids, g.edges["edges"], em.create_empty_graph()
    hypergraph.construct_verts(True, ids, g.vertex_weights)
    hypergraph.construct_edges(
        ids, np.diff(xadj) + 1, np.insert(ids[adjncy], xadj[:-1], ids), vsize
    )
    hypergraph.construct_edges(edges.ids, edges.degrees, edges.pin_ids, 0 * edges.weights, "edges")
    hypergraph.construct_ghosts()
    return hypergraph


def _part_graph(
    is_recursive: bool, call: Call, nvtxs: int, ncon: int, xadj: int, adjncy: int, *rest: int
) -> str:
    vwgt, vsize, adjwgt, nparts, tpwgts, ubvec, options, objval, part = rest
    job, count = (
        _Job(call, options, vwgt, vsize, nparts, tpwgts, objval),
        call.number(nvtxs, "nvtxs"),
    )
    offsets, targets = call.rows(xadj, adjncy, "xadj adjncy", count, job.base)
    labels, weights = (
        call.integers(part, "part", count),
        optional(adjwgt, call.idx, "adjwgt", len(targets)),
    )
    columns = call.number(ncon, "ncon", 1)
    parts, line = job.run(
        offsets - job.base, targets - job.base, weights, is_recursive, columns, ubvec
    )
    labels[...] = parts + job.base
    return line


def _part_mesh(
    call: Call, ne: int, nn: int, eptr: int, eind: int, vwgt: int, vsize: int, *rest: int
) -> str:
    """The rest starts with ncommon if the elements are to be divided, and not the nodes."""
    *ncommon, nparts, tpwgts, options, objval, epart, npart = rest
    job = _Job(call, options, vwgt, vsize, nparts, tpwgts, objval)
    shape = call.number(ne, "ne"), call.number(nn, "nn")
    offsets, nodes = (
        rows - job.base for rows in call.rows(eptr, eind, "eptr eind", shape[0], job.base)
    )
    if (wrong := (nodes < 0) | (nodes >= shape[1])).any():
        raise InputError(f"eind names node {nodes[wrong][0] + job.base}, but there are {shape[1]}")
    results = [view(epart, call.idx, "epart", shape[0]), view(npart, call.idx, "npart", shape[1])]
    users = csr_array((np.ones(len(nodes), bool), (row_of_entries(offsets), nodes)), shape)
    needed = np.ones(shape[1], int)
    if ncommon:  # an element with few nodes needs to share all but one
        needed = (np.diff(offsets) - 1).clip(1, call.number(ncommon[0], "ncommon", 1))
        users, results = users.T.tocsr(), results[::-1]
    xadj, second = sharing(users, len(needed), needed)
    parts, line = job.run(xadj, second, None, job.option("PTYPE", 1, 1) == _RECURSIVE)
    results[0][...], results[1][...] = _commonest(users, parts) + job.base, parts + job.base
    return line


def _commonest(rows: "csr_array[np.bool_]", parts: Array) -> Array:
    """The part that most of each row's entries have. Ties are spread evenly."""
    shape = rows.shape[0], int(parts.max(initial=0)) + 1
    entries = row_of_entries(rows.indptr), parts[rows.indices]
    votes = csr_array((np.ones(rows.nnz, np.int32), entries), shape).tocoo()
    lots = scramble(votes.row.astype(np.int64) * shape[1] + votes.col)
    order = np.lexsort((lots, -votes.data, votes.row))
    best, chosen = order[run_starts(votes.row[order])], np.zeros(shape[0], np.int64)
    chosen[votes.row[best]] = votes.col[best]
    return chosen


CALLS: dict[str, Callable[..., str]] = {
    "METIS_PartGraphKway": partial(_part_graph, False),
    "METIS_PartGraphRecursive": partial(_part_graph, True),
    "METIS_PartMeshDual": _part_mesh,
    "METIS_PartMeshNodal": _part_mesh,
}
