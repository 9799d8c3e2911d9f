"""Moving a graph to new owners, and fields after it."""

from collections.abc import Callable
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph.distribution import VertexMove, distribute
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.fields import owned_rows
from engpar_mesh.graph.indices import LocalIndices
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.overlap import with_layers
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arguments import as_integers, as_ranks, as_rows, common_rows
from engpar_mesh.parallel.arrays import Array, offsets_of
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.registry import Fetch

Ragged = tuple[Array, Array]


class Migration:
    """The new graph, and the plan that moves fields from the old one to it. All is collective.

    With `offsets`, row `i` is `values[offsets[i]:offsets[i + 1]]`, and the result is the pair
    `(values, offsets)`. With `reverse`, fields go from the new graph back to the old.
    """

    def __init__(self, old: Share, new: Share, vertices: VertexMove) -> None:
        #: The graph on its new owners.
        self.graph = Graph(new.layout.comm, new)
        self._comm, self._shares, self._vertices = new.layout.comm, (old, new), vertices
        self._edge_plans: dict[tuple[EdgeKey, bool], Fetch] = {}

    @overload
    def vertex_data(self, values: ArrayLike, *, reverse: bool = False) -> Array: ...
    @overload
    def vertex_data(
        self, values: ArrayLike, *, offsets: ArrayLike, reverse: bool = False
    ) -> Ragged: ...
    def vertex_data(
        self, values: ArrayLike, *, offsets: ArrayLike | None = None, reverse: bool = False
    ) -> Array | Ragged:
        """Move a row per owned vertex. Ghost rows, if there are any, are ignored."""
        source, plan = self._shares[bool(reverse)].layout, self._vertices
        with self._comm.together("vertex_data") as agreed:
            agreed.update(reverse=bool(reverse), offsets=offsets is not None)
            rows = owned_rows(source, values) if offsets is None else as_rows(values, "values")
            bounds = _read_offsets(offsets, rows, source.n_owned, "owned vertex")
        if reverse:
            return self._move(rows, bounds, plan.reverse, plan.reverse_ragged)
        return self._move(rows, bounds, plan.forward, plan.forward_ragged)

    @overload
    def edge_data(
        self, edge_type: EdgeKey, values: ArrayLike, *, reverse: bool = False
    ) -> Array: ...
    @overload
    def edge_data(
        self, edge_type: EdgeKey, values: ArrayLike, *, offsets: ArrayLike, reverse: bool = False
    ) -> Ragged: ...
    def edge_data(
        self,
        edge_type: EdgeKey,
        values: ArrayLike,
        *,
        offsets: ArrayLike | None = None,
        reverse: bool = False,
    ) -> Array | Ragged:
        """Move a row per held edge. Every new copy of an edge gets the row of its old owner."""
        reverse = bool(reverse)
        with self._comm.together("edge_data") as agreed:
            key = self._shares[0].edges.key(edge_type)
            agreed.update(edge_type=key, reverse=reverse, offsets=offsets is not None)
            source, target = self._shares[reverse].edges[key], self._shares[not reverse].edges[key]
            rows = as_rows(values, "values", len(source) if offsets is None else None, "edge held")
            bounds = _read_offsets(offsets, rows, len(source), "edge held")
        if (key, reverse) not in self._edge_plans:
            self._edge_plans[key, reverse] = source._edge_layout.registry.fetch(target.ids)
        plan = self._edge_plans[key, reverse]
        return self._move(rows, bounds, plan, plan.ragged)

    def _move(
        self,
        rows: Array,
        offsets: Array | None,
        plain: Callable[[Array], Array],
        ragged: Callable[[Array, Array], Ragged],
    ) -> Array | Ragged:
        rows = common_rows(self._comm, rows, "values")
        if offsets is None:
            return plain(rows)
        offsets, rows = ragged(offsets, rows)
        return rows, offsets


def migrate(g: Graph, parts: ArrayLike) -> Migration:
    """Send each owned vertex to the rank that `parts` names. Collective; `g` stays valid.

    The new graph's owned vertices and edges are in ascending id order.
    """
    old = share_of(g, "migrate")
    layout, comm = old.layout, old.layout.comm
    with comm.together():
        owners = as_ranks(parts, "parts", layout.owned_ids, "vertex", comm.size)
    vertices = VertexMove(comm, layout.owned_ids, owners)
    numbering = LocalIndices(comm, vertices.ids, layout.ids, layout.halo.extend(owners))
    senders = [edges.owners == comm.rank for edges in old.edges.values()]
    new_layout, tables = distribute(numbering, old.tables, senders=senders)
    columns = {name: vertices.forward(column) for name, column in old.columns.items()}
    new = Share.assemble(old.is_hypergraph, new_layout, tables, columns)
    return Migration(old, with_layers(new, old.layers), vertices)


def _read_offsets(offsets: ArrayLike | None, rows: Array, count: int, per: str) -> Array | None:
    if offsets is None:
        return None
    bounds = as_integers(offsets, "offsets", count + 1, f"{per}, and one more")
    lengths = np.diff(bounds)
    if bounds[0] != 0 or bounds[-1] != len(rows) or (lengths < 0).any():
        raise InputError(f"offsets must rise from 0 to len(values), which is {len(rows)}")
    return offsets_of(lengths)
