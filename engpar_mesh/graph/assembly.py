"""A graph from edges that any rank may list, with global ids as pins."""

from dataclasses import replace

import numpy as np

from engpar_mesh.graph import invariants
from engpar_mesh.graph.construction import refuse_unowned_pins, start_draft
from engpar_mesh.graph.distribution import distribute
from engpar_mesh.graph.indices import LocalIndices
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.idindex import IdIndex


def assemble_graph(
    comm: Comm,
    is_hypergraph: bool,
    owned_ids: Array,
    columns: dict[str, Array],
    tables: list[EdgeTable],
    *,
    partial: bool = False,
) -> Graph:
    """Collective. The vertices stay in place and in order; `partial` is as for `distribute`."""
    draft = start_draft(comm, is_hypergraph, owned_ids, columns)
    foreign = [table.pins[draft.index.find(table.pins) < 0] for table in tables]
    foreign_ids = distinct(np.concatenate([owned_ids[:0], *foreign]))
    owners = draft.find_owners(foreign_ids)
    with comm.together():
        refuse_unowned_pins(foreign_ids, owners)
    held_ids = np.concatenate([owned_ids, foreign_ids])
    held_owners = np.concatenate([np.full(len(owned_ids), comm.rank, np.int32), owners])
    index = IdIndex(held_ids)
    layout, placed = distribute(
        LocalIndices(comm, owned_ids, held_ids, held_owners),
        [replace(table, pins=index.find(table.pins)) for table in tables],
        partial=partial,
    )
    with comm.together():
        for table in [] if is_hypergraph else placed:
            invariants.check_plain_edges(table)
    return Graph(comm, Share.assemble(is_hypergraph, layout, placed, draft.columns))
