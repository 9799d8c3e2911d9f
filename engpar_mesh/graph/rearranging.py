"""The same graph with its owned vertices in another order, fewer edge types, or coordinates."""

from collections.abc import Iterable
from dataclasses import replace

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.indices import LocalIndices
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arguments import optional_rows
from engpar_mesh.parallel.arrays import Array, frozen, take


def rearranged(share: Share, owned_ids: Array, keys: Iterable[EdgeKey]) -> Share:
    """For a share with one layer of ghosts. Collective."""
    old = share.layout
    numbering = LocalIndices(old.comm, owned_ids, old.ids, old.owners)
    tables = [share.edges[key]._table.renumbered(numbering.of_held) for key in keys]
    rows = old.local_index(owned_ids)
    columns = {name: take(column, rows) for name, column in share.columns.items()}
    return Share.assemble(share.is_hypergraph, numbering.settle(tables), tables, columns)


def with_only(share: Share, keys: list[str]) -> Share:
    """The share with these edge types, and just the ghosts that they reach. Collective."""
    return share if keys == list(share.edges) else rearranged(share, share.layout.owned_ids, keys)


def with_coords(g: Graph, coords: Array | None) -> Graph:
    """The graph with a row of coordinates per owned vertex. Collective."""
    share = share_of(g, "setting coordinates")
    layout = share.layout
    rows = optional_rows(layout.comm, coords, layout.n_owned, "coordinates")
    extended = None if rows is None else frozen(layout.halo.extend(rows.astype(float)))
    return Graph(layout.comm, replace(share, coords=extended))
