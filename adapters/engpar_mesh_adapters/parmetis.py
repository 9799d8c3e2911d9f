"""ParMETIS's distributed CSR arrays, in and out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import coo_array, csr_array

from engpar_mesh.graph.assembly import assemble_graph
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arguments import (
    all_or_none,
    as_array,
    as_ids,
    as_integer,
    as_weights,
)
from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, dense_ranks, row_of_entries
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.pairs import Pairs, check_vertex_count, sharing

if TYPE_CHECKING:
    from mpi4py import MPI

# What the heaviest of fractional weights becomes, if the integer type has room.
_SCALED_MAXIMUM = 10_000


@dataclass(frozen=True)
class ParmetisArrays:
    """A rank's arguments for ParMETIS. `vwgt` is flat, with `ncon` weights per vertex."""

    vtxdist: Array
    xadj: Array
    adjncy: Array
    vwgt: Array
    adjwgt: Array
    ncon: int


def from_parmetis(
    vtxdist: ArrayLike,
    xadj: ArrayLike,
    adjncy: ArrayLike,
    *,
    vwgt: ArrayLike | None = None,
    adjwgt: ArrayLike | None = None,
    numflag: int = 0,
    comm: MPI.Comm | None = None,
) -> Graph:
    """A plain graph with the edge type "edges", from PartKway's arrays. Collective."""
    ranks = Comm.of(comm)
    with ranks.together("from_parmetis") as agreed:
        ids, end = _owned_range(ranks, vtxdist, "vtxdist", numflag, agreed)
        check_vertex_count(end)
        offsets, targets = _rows(xadj, "xadj", adjncy, "adjncy", len(ids), numflag)
        entries, sources = np.arange(len(targets)), ids[row_of_entries(offsets)]
        columns = {"weights": _vertex_weights(vwgt, "vwgt", ids)}
        weights = as_weights(adjwgt, "adjwgt", entries, "adjncy entry")

        def refuse(is_wrong: Array, fault: str) -> None:
            if is_wrong.any():
                at = int(is_wrong.argmax())
                raise InputError(
                    f"adjncy[{at}] makes {targets[at]} a neighbour of vertex {sources[at]}, {fault}"
                )

        refuse((targets < numflag) | (targets >= end), f"but ids run from {numflag} to {end - 1}")
        refuse(targets == sources, "which is a self-loop; leave it out")
    all_or_none(ranks, adjwgt is not None, len(targets), "adjwgt")
    pairs = Pairs(ranks, sources, targets)
    upward = pairs.directory.combine(pairs.is_upward.astype(np.int32), "sum")
    downward = pairs.directory.copy_counts - upward
    heaviest = pairs.directory.combine(weights, "max")
    with ranks.together():
        refuse(np.where(pairs.is_upward, upward, downward) > 1, "more than once; list it once")
        refuse(upward * downward == 0, "but not the reverse; the adjacency must be symmetric")
        refuse(weights < heaviest, "with less weight than the reverse; adjwgt must be symmetric")
    return assemble_graph(ranks, False, ids, columns, [pairs.table(weights, numflag)])


def from_parmetis_mesh(
    elmdist: ArrayLike,
    eptr: ArrayLike,
    eind: ArrayLike,
    *,
    elmwgt: ArrayLike | None = None,
    ncommonnodes: int | None = None,
    numflag: int = 0,
    comm: MPI.Comm | None = None,
) -> Graph:
    """PartMeshKway's elements as vertices, and its nodes as the edges "points". Collective.

    With `ncommonnodes` it is the dual graph instead: a plain graph whose "edges" join the elements
    that share at least so many nodes.
    """
    ranks = Comm.of(comm)
    with ranks.together("from_parmetis_mesh") as agreed:
        ids, end = _owned_range(ranks, elmdist, "elmdist", numflag, agreed)
        if ncommonnodes is not None:
            ncommonnodes = as_integer(ncommonnodes, "ncommonnodes", 1)
            check_vertex_count(end)
        agreed["ncommonnodes"] = ncommonnodes
        offsets, nodes = _rows(eptr, "eptr", eind, "eind", len(ids), numflag)
        columns = {"weights": _vertex_weights(elmwgt, "elmwgt", ids)}
        if (nodes < numflag).any():
            at = nodes.argmin()
            raise InputError(f"eind[{at}] is {nodes[at]}, but nodes count from numflag, {numflag}")
    node_ids, rows = dense_ranks(nodes)
    marks, shape = np.ones(len(rows), bool), (len(node_ids), len(ids))
    users = coo_array((marks, (rows, row_of_entries(offsets))), shape).tocsr()
    weights = {"weights": np.ones(len(node_ids))}
    table = EdgeTable(
        "points", node_ids, users.indptr.astype(np.int32), ids[users.indices], weights
    )
    g = assemble_graph(ranks, True, ids, columns, [table], partial=ranks.size > 1)
    if ncommonnodes is None:
        return g
    with ranks.together():
        needed = np.full(len(g.vertex_ids), ncommonnodes)
        first, second = (g.vertex_ids[end] for end in sharing(g.incidence(), g.n_owned, needed))
    pairs = Pairs(ranks, first[first < second], second[first < second])
    dual = pairs.table(np.ones(len(pairs.is_upward)), numflag)
    return assemble_graph(ranks, False, ids, columns, [dual])


def to_parmetis(
    g: Graph, edge_type: EdgeKey = 0, *, dtype: DTypeLike = np.int32, numflag: int = 0
) -> ParmetisArrays:
    """Row `i` is `g.owned_ids[i]`, and two vertices are joined by all edges that they share.

    Whole weights are kept; others are scaled and rounded. Collective.
    """
    share = share_of(g, "to_parmetis")
    comm = share.layout.comm
    with comm.together() as agreed:
        agreed["edge_type"] = share.edges.key(edge_type)
        agreed["numflag"] = numflag = as_integer(numflag, "numflag", 0, 1)
        if dtype not in (np.int32, np.int64, "int32", "int64", int):
            raise InputError(f"dtype must be np.int32 or np.int64, not {dtype!r}")
        agreed["dtype"] = index_type = np.dtype(dtype)
        pins = g.incidence(edge_type)
        owned_pins = pins[:, : g.n_owned]
        links = np.diff(owned_pins.indptr) * (np.diff(pins.indptr) - 1.0)
        if links.max(initial=0) > MAX_LOCAL:
            raise InputError(
                f"a hyperedge's clique has {links.max():.0f} entries, over {MAX_LOCAL}"
            )
    limit = 2 ** (8 * index_type.itemsize - 1) - 1
    columns = (share.weights if share.weights.ndim == 2 else share.weights[:, None]).T
    vwgt = np.stack([_whole(comm, column, 1.0, limit) for column in columns], 1)
    heaviest_column = comm.allreduce(vwgt.sum(axis=0)).max()
    weights = _whole(comm, share.edges[edge_type].weights, links, limit)
    adjacency = _cliques(owned_pins, pins, weights, g.contiguous_ids(), g.n_global)
    arrays = {
        "vtxdist": comm.starts(g.n_owned) + numflag,
        "xadj": adjacency.indptr.astype(np.int64) + numflag,
        "adjncy": adjacency.indices.astype(np.int64) + numflag,
        "vwgt": vwgt.ravel(),
        "adjwgt": adjacency.data.real,
    }
    with comm.together():
        for name, values in (arrays | {"the sum of vwgt": np.array([heaviest_column])}).items():
            if values.max(initial=0).item() > limit:
                raise InputError(
                    f"{name} reaches {values.max():.0f}, which overflows {index_type}; pass "
                    "dtype=np.int64 for a 64-bit ParMETIS, or use smaller weights"
                )
    integers = {name: values.astype(index_type) for name, values in arrays.items()}
    return ParmetisArrays(**integers, ncon=len(columns))


def _cliques(
    owned_pins: csr_array[np.int32],
    pins: csr_array[np.int32],
    weights: Array,
    numbers: Array,
    count: int,
) -> csr_array[np.complex128]:
    # The imaginary part keeps scipy from dropping a link of weight zero.
    weighted = np.repeat(weights + 1j, np.diff(pins.indptr))
    links = coo_array(owned_pins.T @ csr_array((weighted, pins.indices, pins.indptr), pins.shape))
    apart = links.row != links.col
    entries = links.data[apart], (links.row[apart], numbers[links.col[apart]])
    return coo_array(entries, (links.shape[0], count)).tocsr()


def _whole(comm: Comm, weights: Array, uses: Array | float, limit: int) -> Array:
    """Whole numbers in proportion to the weights, positive where they are, and with a safe sum."""
    if not comm.any((weights != np.rint(weights)).any()):
        return weights
    heaviest = comm.allreduce(weights.max(initial=0), "max")
    total = comm.allreduce((weights * uses).sum())
    scale = _SCALED_MAXIMUM / max(heaviest, total * _SCALED_MAXIMUM / (limit / 2))
    return np.asarray(np.maximum(np.rint(weights * scale), weights > 0))


def _owned_range(
    comm: Comm, given: object, name: str, numflag: int, agreed: dict[str, object]
) -> tuple[Array, int]:
    """This rank's ids, and the end of the last rank's."""
    agreed["numflag"] = as_integer(numflag, "numflag", 0, 1)
    bounds = as_ids(given, name, comm.size + 1, "rank, and one more")
    _check_rising(bounds, name, numflag)
    agreed[name] = bounds.tolist()
    count = as_integer(int(np.diff(bounds)[comm.rank]), f"a rank's share of {name}")
    return bounds[comm.rank] + np.arange(count), int(bounds[-1])


def _rows(
    pointers: object, pointers_name: str, values: object, name: str, count: int, numflag: int
) -> tuple[Array, Array]:
    offsets, entries = as_ids(pointers, pointers_name), as_ids(values, name)
    if count == 0 and len(offsets) == 0:
        offsets = np.array([numflag])
    if len(offsets) != count + 1:
        raise InputError(
            f"{pointers_name} has {len(offsets)} entries, but the distribution array gives this "
            f"rank {count} rows, which need {count + 1}"
        )
    _check_rising(offsets, pointers_name, numflag)
    if offsets[-1] - numflag != len(entries):
        raise InputError(
            f"{pointers_name}[{count}] is {offsets[-1]}, but {name} has {len(entries)} entries"
        )
    return offsets - numflag, entries


def _check_rising(bounds: Array, name: str, numflag: int) -> None:
    if bounds[0] != numflag:
        raise InputError(f"{name}[0] is {bounds[0]}, but must equal numflag, which is {numflag}")
    falls = np.flatnonzero(bounds[1:] < bounds[:-1]) + 1
    if len(falls):
        at = falls[0]
        raise InputError(f"{name}[{at}] is {bounds[at]}, below the {bounds[at - 1]} before it")


def _vertex_weights(given: object, name: str, ids: Array) -> Array:
    """ParMETIS lays a vertex's `ncon` weights side by side in one flat array."""
    if given is not None:
        given = flat = as_array(given, name)
        if flat.ndim == 1 and len(flat) > len(ids) > 0 and len(flat) % len(ids) == 0:
            given = flat.reshape(len(ids), -1)
    return as_weights(given, name, ids, "vertex", columns=True)
