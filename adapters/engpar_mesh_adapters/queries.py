"""Zoltan's style: the code answers queries about its mesh, and gets import and export lists."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph.assembly import assemble_graph
from engpar_mesh.graph.construction import check_edge_name, read_table, read_vertices
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arguments import as_ids, as_integer, as_ranks
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import Exchange

if TYPE_CHECKING:
    from mpi4py import MPI


@runtime_checkable
class GraphQueries(Protocol):
    """What `from_queries` asks of a mesh class, once each. The answers must not communicate.

    A class may also have any of these:

    - `vertex_weights()`, of shape (n,) or (n, columns)
    - `vertex_coords()` and `vertex_groups()`
    - `edge_weights(name)`, with a weight per edge listed
    - `is_hypergraph()`, returning False for a plain graph
    """

    def vertex_ids(self) -> ArrayLike:
        """The global ids of the vertices that this rank owns."""

    def edge_lists(self) -> Mapping[str, tuple[ArrayLike, ArrayLike, ArrayLike]]:
        """`(edge_ids, degs, pins)` for each edge type, by name.

        Any rank may list any edge, whole or in part, and more than once: its pins are united.
        """


@dataclass(frozen=True)
class ZoltanLists:
    """The vertices whose part or rank changes, as `Zoltan_LB_Partition` lists them."""

    changes: bool
    import_global_ids: Array
    import_local_ids: Array
    import_procs: Array
    import_to_part: Array
    export_global_ids: Array
    export_local_ids: Array
    export_procs: Array
    export_to_part: Array


def from_queries(source: GraphQueries, *, comm: MPI.Comm | None = None) -> Graph:
    """Build a graph from an object's answers. The owned vertices keep its order. Collective."""
    ranks = Comm.of(comm)

    def ask(query: str, *arguments: str) -> object:
        return getattr(source, query)(*arguments) if hasattr(source, query) else None

    with ranks.together("from_queries") as agreed:
        if not isinstance(source, GraphQueries):
            raise InputError(
                f"a {type(source).__name__} does not answer em.GraphQueries; give it the methods "
                "vertex_ids() and edge_lists()"
            )
        answer = ask("is_hypergraph")
        agreed["is_hypergraph"] = is_hypergraph = answer is None or bool(answer)
        ids, columns = read_vertices(
            source.vertex_ids(), ask("vertex_weights"), ask("vertex_coords"), ask("vertex_groups")
        )
        lists = source.edge_lists()
        if not isinstance(lists, Mapping):
            raise InputError("edge_lists() must return a mapping from name to three arrays")
        agreed["the edge types"] = list(lists)
        tables = [_table(name, lists[name], ask("edge_weights", name)) for name in lists]
    return assemble_graph(ranks, is_hypergraph, ids, columns, tables, partial=True)


def _table(name: str, lists: tuple[ArrayLike, ...], weights: object) -> EdgeTable:
    if not isinstance(lists, tuple | list) or len(lists) != 3:
        raise InputError(f"edge_lists()[{name!r}] must be (edge_ids, degs, pins)")
    table = read_table(check_edge_name(name, []), lists[0], lists[1], lists[2], weights)
    is_empty = np.diff(table.offsets) == 0
    if is_empty.any():
        raise InputError(f"edge {listing(table.ids[is_empty])} of {name!r} is listed with no pins")
    return table


def to_zoltan(
    g: Graph,
    parts: ArrayLike,
    nparts: int | None = None,
    *,
    old_parts: ArrayLike | None = None,
    part_ranks: ArrayLike | None = None,
) -> ZoltanLists:
    """Import and export lists for new part labels. Collective.

    Part `p` lives on rank `part_ranks[p]`, or by default where Zoltan puts it. `nparts` defaults
    to the length of `part_ranks`; else to the number of ranks, or to what `parts` implies if that
    is more. A vertex's old part defaults to its owner. A local id is an index into the sender's
    `owned_ids`.
    """
    layout = share_of(g, "to_zoltan").layout
    comm, ids = layout.comm, layout.owned_ids
    with comm.together() as agreed:
        labels = as_ids(parts, "parts", len(ids), "owned vertex")
        old = np.full(len(ids), comm.rank) if old_parts is None else old_parts
        old = as_ids(old, "old_parts", len(ids), "owned vertex")
        agreed["nparts"] = None if nparts is None else as_integer(nparts, "nparts", 1)
        if part_ranks is not None:
            nparts = nparts or max(len(as_ids(part_ranks, "part_ranks")), 1)
            part_ranks = as_ranks(part_ranks, "part_ranks", np.arange(nparts), "part", comm.size)
            agreed["part_ranks"] = part_ranks.tolist()
    nparts = nparts or max(comm.size, int(comm.allreduce(labels.max(initial=0), "max")) + 1)
    with comm.together():
        is_wrong = (labels < 0) | (labels >= as_integer(nparts, "nparts"))
        if is_wrong.any():
            raise InputError(f"parts has {listing(labels[is_wrong])}, outside 0 to {nparts - 1}")
    if part_ranks is None:
        homes = _zoltan_ranks(comm, ids, labels, nparts)
    else:
        homes = np.take(part_ranks, labels)
    rows = np.flatnonzero((labels != old) | (homes != comm.rank))
    plan = Exchange(comm, homes[rows])
    return ZoltanLists(
        comm.any(len(rows)),
        *(plan.forward(ids[rows]), plan.forward(rows), plan.sources, plan.forward(labels[rows])),
        *(ids[rows], rows, homes[rows].astype(np.int32), labels[rows]),
    )


def _zoltan_ranks(comm: Comm, ids: Array, parts: Array, nparts: int) -> Array:
    """Each vertex's rank, when only Zoltan's `NUM_GLOBAL_PARTS` is set."""
    each, spare = divmod(max(nparts, comm.size), min(nparts, comm.size))
    if nparts >= comm.size:
        counts = each + (np.arange(comm.size) >= comm.size - spare)
        return np.cumsum(counts).searchsorted(parts, "right")
    # A part spans several ranks. Those just before the last part get the spare ones.
    widths = np.full(nparts, each)
    widths[nparts - 1 - spare : -1] += 1
    first, width = (np.cumsum(widths) - widths)[parts], widths[parts]
    stays = (first <= comm.rank) & (comm.rank < first + width)
    return np.where(stays, comm.rank, first + ids % width)
