"""The same graph with its owned vertices in another order, or with fewer edge types."""

from collections.abc import Iterable

from engpar_mesh.graph.distribution import Numbering
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arrays import Array, take


def rearranged(share: Share, owned_ids: Array, keys: Iterable[EdgeKey]) -> Share:
    """For a share with one layer of ghosts. Collective."""
    old = share.layout
    numbering = Numbering(old.comm, owned_ids, old.ids, old.owners)
    tables = [share.edges[key]._table.renumbered(numbering.of_held) for key in keys]
    rows = old.local_index(owned_ids)
    columns = {name: take(column, rows) for name, column in share.columns.items()}
    return Share.assemble(share.is_hypergraph, numbering.settle(tables), tables, columns)


def with_only(share: Share, keys: list[str]) -> Share:
    """The share with these edge types, and just the ghosts that they reach. Collective."""
    return share if keys == list(share.edges) else rearranged(share, share.layout.owned_ids, keys)
