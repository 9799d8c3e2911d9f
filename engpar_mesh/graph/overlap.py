"""More layers of ghosts, for wider stencils."""

import numpy as np

from engpar_mesh.graph.distribution import LocalIndices
from engpar_mesh.graph.invariants import lacks_owned_pin
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.matrices import pin_matrix
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable, concatenate
from engpar_mesh.parallel.arrays import run_starts, stable_order
from engpar_mesh.parallel.idindex import IdIndex


def with_layers(share: Share, layers: int) -> Share:
    """The share with this total depth of ghosts. Collective.

    Each layer's edges follow the last layer's, so the edges that touch an owned vertex keep their
    rows.
    """
    if layers == share.layers:
        return share
    layout, tables, depth = share.layout, share.tables, share.layers
    if layers < depth:
        (layout, tables), depth = _first_layer(layout, tables), 1
    for _ in range(depth, layers):
        before = sum(len(table.ids) for table in tables)
        layout, tables = _add_layer(layout, tables)
        if not layout.comm.any(sum(len(table.ids) for table in tables) > before):
            break
    return Share.assemble(share.is_hypergraph, layout, tables, share.columns, layers)


def _first_layer(layout: Layout, tables: list[EdgeTable]) -> tuple[Layout, list[EdgeTable]]:
    numbering = LocalIndices(layout.comm, layout.owned_ids, layout.ids, layout.owners)
    kept = [
        table.select(np.flatnonzero(~lacks_owned_pin(table, table.pins >= layout.n_owned)))
        for table in tables
    ]
    return numbering.settle(kept), kept


def _add_layer(layout: Layout, tables: list[EdgeTable]) -> tuple[Layout, list[EdgeTable]]:
    """Owners send each ghost's edges to the ranks that have the ghost."""
    from scipy.sparse import csr_array

    comm, halo = layout.comm, layout.halo
    # The owned vertices keep their order, so the provisional indices are the present ones.
    numbering = LocalIndices(comm, layout.owned_ids, layout.ids, layout.owners)
    marks = np.ones(len(halo.shared_rows), bool)
    shape = (len(layout.ids), comm.size)
    ghost_on = csr_array((marks, (halo.shared_rows, halo.plan.sources)), shape)
    grown = []
    for table in tables:
        rows, ranks = (pin_matrix(table, len(layout.ids)) @ ghost_on).nonzero()
        arrived, _ = numbering.send(table, rows, ranks)
        order = stable_order(arrived.ids)
        ids = arrived.ids[order]
        new = order[run_starts(ids) & (IdIndex(table.ids).find(ids) < 0)]
        grown.append(concatenate([table.renumbered(numbering.of_held), arrived.select(new)]))
    return numbering.settle(grown), grown
