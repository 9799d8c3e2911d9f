"""Layers of ghosts: for the ranks of a graph, and for the parts of a mesh that is split."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from engpar_mesh.graph.indices import LocalIndices
from engpar_mesh.graph.invariants import lacks_owned_pin
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.matrices import pin_matrix
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable, concatenate
from engpar_mesh.parallel.arrays import Array, run_starts, stable_order
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.ragged import Ragged

if TYPE_CHECKING:  # most uses of a graph need no scipy
    from scipy.sparse import csr_array

#: Who holds what: a row for each vertex or edge, and a column for each rank or part.
Holders: TypeAlias = "csr_array[np.bool_]"


def as_holders(lists: Ragged, count: int) -> Holders:
    """From each row's holders, of so many."""
    from scipy.sparse import csr_array

    marks = np.ones(len(lists.values), bool)
    return csr_array((marks, lists.values, lists.offsets), (len(lists), count))


def as_lists(holders: Holders) -> Ragged:
    return Ragged(holders.indices.astype(np.int32, copy=False), holders.indptr)


@dataclass(frozen=True)
class Overlap:
    """Whoever holds a vertex gets its edges, and then their pins. The methods are collective."""

    #: This rank's edges by the vertices that they pin, which may be other ranks'.
    pins: csr_array[Any]
    #: From a row for each of this rank's vertices, a row for each pinned one.
    fetch: Callable[[Ragged], Ragged]
    #: From pairs of a pinned vertex and a holder, the holders of each of this rank's vertices.
    deliver: Callable[[Array, Array], Ragged]
    on_any_rank: Callable[[object], bool]

    def of_pins(self, edges: Holders) -> Holders:
        holders, pinned = (edges.T.tocsr() @ self.pins).nonzero()
        vertices = as_holders(self.deliver(pinned, holders.astype(np.int32)), edges.shape[1])
        vertices.sum_duplicates()
        return vertices

    def layers(
        self, vertices: Holders, count: int, amend: Callable[[Holders], Holders] | None = None
    ) -> Iterator[tuple[Holders, Holders]]:
        """The edges' and the vertices' holders after each of so many more layers, while they grow.

        `amend` has the last word on each layer's edges.
        """
        for _ in range(count):
            edges = self.pins @ as_holders(self.fetch(as_lists(vertices)), vertices.shape[1])
            edges = edges if amend is None else amend(edges)
            before, vertices = vertices.nnz, vertices + self.of_pins(edges)
            yield edges, vertices
            if not self.on_any_rank(vertices.nnz > before):
                return


def with_layers(share: Share, layers: int) -> Share:
    """The share with this total depth of ghosts. Collective.

    Each layer's edges follow the last layer's, so the edges that touch an owned vertex keep their
    rows.
    """
    if layers == share.layers:
        return share
    layout, tables = share.layout, share.tables
    if share.layers > 1:
        layout, tables = _first_layer(layout, tables)
    if layers > 1 and tables:
        layout, tables = _further_layers(layout, tables, layers - 1)
    return Share.assemble(share.is_hypergraph, layout, tables, share.columns, layers)


def _first_layer(layout: Layout, tables: list[EdgeTable]) -> tuple[Layout, list[EdgeTable]]:
    numbering = LocalIndices(layout.comm, layout.owned_ids, layout.ids, layout.owners)
    kept = [
        table.select(np.flatnonzero(~lacks_owned_pin(table, table.pins >= layout.n_owned)))
        for table in tables
    ]
    return numbering.settle(kept), kept


def _further_layers(
    layout: Layout, tables: list[EdgeTable], count: int
) -> tuple[Layout, list[EdgeTable]]:
    """The first layer's edges go to the other ranks that a further layer gives them to."""
    from scipy.sparse import vstack

    comm, halo, n_owned = layout.comm, layout.halo, layout.n_owned

    def of_owned(rows: Array, ranks: Array) -> Ragged:
        """A rank has all the edges of its own vertices, so it needs to hear of no others."""
        return Ragged.grouped(ranks[rows < n_owned], rows[rows < n_owned], n_owned)

    pins = vstack([pin_matrix(table, len(layout.ids)) for table in tables], "csr")
    ghost_on = as_holders(of_owned(halo.shared_rows, halo.plan.sources), comm.size)
    # The owned vertices keep their order, so the provisional indices are the present ones.
    numbering = LocalIndices(comm, layout.owned_ids, layout.ids, layout.owners)
    grown, sent = [table.renumbered(numbering.of_held) for table in tables], None
    for edges, _ in Overlap(pins, halo.extend, of_owned, comm.any).layers(ghost_on, count):
        news, sent, start = edges if sent is None else edges > sent, edges, 0
        for at, table in enumerate(tables):
            rows, ranks = news[start : (start := start + len(table.ids))].nonzero()
            arrived, _ = numbering.send(table, rows[ranks != comm.rank], ranks[ranks != comm.rank])
            order = stable_order(arrived.ids)
            ids = arrived.ids[order]
            new = order[run_starts(ids) & (IdIndex(grown[at].ids).find(ids) < 0)]
            grown[at] = concatenate([grown[at], arrived.select(new)])
    return numbering.settle(grown), grown
