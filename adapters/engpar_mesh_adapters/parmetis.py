"""ParMETIS's distributed CSR arrays, in and out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from engpar_mesh.graph.assembly import assemble_graph
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.kernels.arcs import Flaw
from engpar_mesh.parallel.arguments import (
    all_or_none,
    as_array,
    as_ids,
    as_integer,
    as_integers,
    as_weights,
)
from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, dense_ranks, row_of_entries
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.adjacency import Adjacency, sharing

if TYPE_CHECKING:
    from mpi4py import MPI
    from scipy.sparse import csr_array

# What the heaviest of fractional weights becomes, if the integer type has room.
_SCALED_MAXIMUM = 10_000
_FLAWS = {
    Flaw.LOOP: "which is a self-loop; leave it out",
    Flaw.REPEATED: "more than once; list it once",
    Flaw.ONE_WAY: "but not the reverse; the adjacency must be symmetric",
    Flaw.LIGHTER: "with less weight than the reverse; adjwgt must be symmetric",
}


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
    lists = vtxdist, xadj, adjncy, vwgt, adjwgt
    return graph_of_lists(Comm.of(comm), *lists, numflag, is_strict=True)


def graph_of_lists(
    comm: Comm,
    vtxdist: ArrayLike,
    xadj: ArrayLike,
    adjncy: ArrayLike,
    vwgt: ArrayLike | None,
    adjwgt: ArrayLike | None,
    numflag: int,
    is_strict: bool = False,
) -> Graph:
    """`from_parmetis`. Unless strict it takes what METIS does, and counts a cut as METIS does.

    So loops are dropped, and an edge weighs half the sum of all its arcs.
    """
    with comm.together("from_parmetis") as agreed:
        bounds, ids = _owned_range(comm, vtxdist, "vtxdist", numflag, agreed)
        offsets, targets = _rows(xadj, "xadj", adjncy, "adjncy", len(ids), numflag)
        vertex_weights = None if vwgt is None else _vertex_weights(vwgt, "vwgt", ids)
        weights = None
        if adjwgt is not None:
            weights = as_weights(adjwgt, "adjwgt", np.arange(len(targets)), "adjncy entry")

        def refuse(at: int, fault: str) -> NoReturn:
            source = ids[offsets.searchsorted(at, "right") - 1]
            raise InputError(
                f"adjncy[{at}] makes {targets[at]} a neighbour of vertex {source}, {fault}"
            )

        if len(targets) and not numflag <= targets.min() <= targets.max() < bounds[-1]:
            at = int(((targets < numflag) | (targets >= bounds[-1])).argmax())
            refuse(at, f"but ids run from {numflag} to {bounds[-1] - 1}")
    if all_or_none(comm, adjwgt is not None, len(targets), "adjwgt") and weights is None:
        weights = np.empty(0)
    adjacency = Adjacency(comm, bounds, offsets, targets, weights)
    if is_strict:
        with comm.together():
            for flaw, (source, target) in adjacency.flaws().items():
                start = int(offsets[source - ids[0]])
                refuse(start + int((targets[start:] == target).argmax()), _FLAWS[flaw])
    return adjacency.graph(vertex_weights)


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
    from scipy.sparse import coo_array

    ranks = Comm.of(comm)
    with ranks.together("from_parmetis_mesh") as agreed:
        bounds, ids = _owned_range(ranks, elmdist, "elmdist", numflag, agreed)
        if ncommonnodes is not None:
            ncommonnodes = as_integer(ncommonnodes, "ncommonnodes", 1)
        agreed["ncommonnodes"] = ncommonnodes
        offsets, nodes = _rows(eptr, "eptr", eind, "eind", len(ids), numflag)
        columns = {"weights": _vertex_weights(elmwgt, "elmwgt", ids)}
        if (nodes < numflag).any():
            at = nodes.argmin()
            raise InputError(f"eind[{at}] is {nodes[at]}, but nodes count from numflag, {numflag}")
    node_ids, rows = dense_ranks(nodes.astype(np.int64, copy=False))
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
        offsets, others = sharing(g.incidence(), g.n_owned, needed)
    return Adjacency(ranks, bounds, offsets, g.vertex_ids[others], None).graph(g.vertex_weights)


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
    from scipy.sparse import coo_array, csr_array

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
) -> tuple[Array, Array]:
    """Where each rank's ids begin and the last rank's end; and this rank's ids."""
    agreed["numflag"] = as_integer(numflag, "numflag", 0, 1)
    bounds = as_ids(given, name, comm.size + 1, "rank, and one more")
    _check_rising(bounds, name, numflag)
    agreed[name] = bounds.tolist()
    count = as_integer(int(np.diff(bounds)[comm.rank]), f"a rank's share of {name}")
    return bounds, np.arange(bounds[comm.rank], bounds[comm.rank] + count)


def _rows(
    pointers: object, pointers_name: str, values: object, name: str, count: int, numflag: int
) -> tuple[Array, Array]:
    offsets, entries = as_integers(pointers, pointers_name), as_integers(values, name)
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
    return offsets - numflag if numflag else offsets, entries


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
