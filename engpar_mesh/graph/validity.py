"""`check_validity`: each rank's lists, and their agreement across ranks."""

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.graph import invariants
from engpar_mesh.graph.edges import EdgeKey, EdgeSet
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.matrices import pin_matrix
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.share import Share
from engpar_mesh.graph.table import first_difference, forward_edges
from engpar_mesh.parallel.arrays import Array, is_increasing
from engpar_mesh.parallel.directory import Directory, has_repeats
from engpar_mesh.parallel.errors import InvalidGraphError, listing
from engpar_mesh.parallel.exchange import Exchange


def check_validity(g: Graph) -> bool:
    """Return True, or raise `InvalidGraphError` on every rank. Collective.

    Construction refuses what one rank can see. This also compares the ranks' copies of each edge.
    """
    share = share_of(g, "check_validity")
    layout, comm = share.layout, share.layout.comm
    with comm.together():
        _check_locally(share)
    if comm.size > 1:
        directory = Directory(comm, layout.owned_ids)
        with comm.together():
            invariants.check_owned_once(directory)
        for key, edges in share.edges.items():
            _check_copies(layout, key, edges)
            check_ids_unique(key, edges)
    return True


def check_ids_unique(
    key: EdgeKey, edges: EdgeSet, error: type[Exception] = InvalidGraphError
) -> None:
    """Refuse one id for two edges that share no rank. Collective."""
    comm = edges._layout.comm
    owned = np.delete(edges.ids, edges._ghosted[edges._ghosted_owners != comm.rank])
    if not has_repeats(comm, owned if is_increasing(owned) else np.sort(owned)):
        return
    ids, first, second = Directory(comm, owned).clashes()
    with comm.together():
        if len(ids):
            raise error(
                f"id {listing(ids)} of edge type {key!r} is repeated, with different pins on rank "
                f"{listing(first)} and rank {listing(second)}; ids must be unique over all ranks"
            )


def _check_locally(share: Share) -> None:
    layout = share.layout
    invariants.check_listed_once(layout.ids, "vertex")
    if (layout.halo.shared_rows < 0).any():
        askers = layout.halo.plan.sources[layout.halo.shared_rows < 0]
        raise InvalidGraphError(f"rank {listing(askers)} has a ghost that this rank does not own")
    is_owned = np.arange(len(layout.ids)) < layout.n_owned
    for table in share.tables:
        invariants.check_listed_once(table.ids, "edge")
        if not share.is_hypergraph:
            invariants.check_plain_edges(table)
        if share.layers == 1:
            has_owned_pin = pin_matrix(table, len(layout.ids)) @ is_owned
            invariants.refuse_edges_without_local_pin(table.ids[~has_owned_pin])


def _other_ranks(layout: Layout, edges: EdgeSet) -> tuple[Array, Array]:
    """The pairs of an edge and another rank that owns one of its pins."""
    ghosts = np.arange(layout.n_owned, len(layout.ids))
    shape = (len(layout.ids), layout.comm.size)
    owned_by = csr_array((np.ones(len(ghosts), bool), (ghosts, layout.ghost_owners)), shape)
    ghosted = edges._table.select(edges._ghosted)
    rows, ranks = (pin_matrix(ghosted, len(layout.ids)) @ owned_by).nonzero()
    return edges._ghosted[rows], ranks


def _check_copies(layout: Layout, key: EdgeKey, edges: EdgeSet) -> None:
    rows, ranks = _other_ranks(layout, edges)
    plan = Exchange(layout.comm, ranks)
    theirs = forward_edges(plan, edges._table.select(rows).renumbered(layout.ids))
    with layout.comm.together():
        rows = edges.local_index(theirs.ids)
        missing = rows < 0
        if missing.any():
            raise InvalidGraphError(
                f"cut edge {listing(theirs.ids[missing])} of type {key!r} is missing here, though "
                f"rank {listing(plan.sources[missing])} lists it with a pin that this rank owns; "
                "list a cut edge, whole, on every rank that owns one of its pins"
            )
        difference = first_difference(edges._table.select(rows).renumbered(layout.ids), theirs)
        if difference:
            subject, wrong = difference
            raise InvalidGraphError(
                f"edge {listing(theirs.ids[wrong])} of type {key!r} has different {subject} here "
                f"and on rank {listing(plan.sources[wrong])}; list a cut edge the same way on "
                "every rank, and give different edges different ids"
            )
