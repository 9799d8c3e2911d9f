"""`evaluate`: the loads and the cut of a partition."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arrays import Array, distinct_pairs, row_of_entries, take
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.partitioning import options
from engpar_mesh.partitioning.goal import imbalances
from engpar_mesh.partitioning.hypergraph.components import Components
from engpar_mesh.partitioning.hypergraph.edges import (
    Edges,
    concatenate_edges,
    measure_edges,
    of_one_kind,
)
from engpar_mesh.partitioning.hypergraph.level import sum_by_label


@dataclass(frozen=True, eq=False)
class Report:
    """The measures of a partition, the same on every rank. `print` shows them as a table."""

    nparts: int
    #: Per criterion, the load of each part: shape (nparts,), or (nparts, columns).
    loads: dict[EdgeKey, Array]
    #: Per criterion, the largest load over that part's target, in the worst column.
    imbalance: dict[EdgeKey, float]
    #: Per edge type, the weight of the edges that touch more than one part.
    cut: dict[EdgeKey, float]
    #: Per edge type, the sum over the edges of weight * (parts touched - 1).
    volume: dict[EdgeKey, float]
    #: Per part, how many other parts it shares an edge with.
    neighbours: Array
    #: Per part, its number of connected pieces; 0 if it is empty.
    pieces: Array
    #: Per criterion, the imbalance of each of its weight columns.
    column_imbalance: dict[EdgeKey, list[float]] = field(default_factory=dict)
    #: Per edge type, the volume between nodes; None without a hierarchy.
    node_volume: dict[EdgeKey, float] | None = None

    @property
    def extra_pieces(self) -> int:
        """The connected pieces of all parts, less the number of parts that are not empty."""
        return int(self.pieces.sum()) - int(np.count_nonzero(self.pieces))

    @property
    def empty_parts(self) -> int:
        """How many parts have no vertex."""
        return self.nparts - int(np.count_nonzero(self.pieces))

    def to_dict(self) -> dict[str, Any]:
        """The measures as JSON takes them. An unnamed edge type's key is its number as text."""
        return {
            "nparts": self.nparts,
            "loads": {str(key): loads.tolist() for key, loads in self.loads.items()},
            "imbalance": {str(key): value for key, value in self.imbalance.items()},
            "column_imbalance": {str(key): each for key, each in self.column_imbalance.items()},
            "node_volume": self.node_volume
            and {str(key): value for key, value in self.node_volume.items()},
            "cut": {str(key): value for key, value in self.cut.items()},
            "volume": {str(key): value for key, value in self.volume.items()},
            "neighbours": self.neighbours.tolist(),
            "pieces": self.pieces.tolist(),
            "extra_pieces": self.extra_pieces,
            "empty_parts": self.empty_parts,
        }

    def __str__(self) -> str:
        rows = [["criterion", "least", "mean", "most", "imbalance", "cut", "volume"]]
        rows += [self._row(key) for key in self.loads]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in rows
        ]
        summary = (
            f"parts: {self.nparts}, empty: {self.empty_parts}, extra pieces: {self.extra_pieces}, "
            f"neighbours: {self.neighbours.mean():.1f} on average, {self.neighbours.max()} at most"
        )
        if self.node_volume is not None:
            summary += f"\nvolume between nodes: {_figure(sum(self.node_volume.values()))}"
        return "\n".join([*lines, summary])

    def _row(self, key: EdgeKey) -> list[str]:
        columns = self.loads[key].reshape(self.nparts, -1)
        spread = (columns.min(axis=0), columns.mean(axis=0), columns.max(axis=0))
        cuts = [_figure(table[key]) if key in table else "" for table in (self.cut, self.volume)]
        name = key if isinstance(key, str) else f"edge type {key}"
        figures = [" / ".join(map(_figure, values)) for values in spread]
        return [name, *figures, f"{self.imbalance[key]:.3f}", *cuts]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def evaluate(
    g: Graph,
    parts: ArrayLike | None = None,
    nparts: int | tuple[int, int] | None = None,
    *,
    targets: ArrayLike | None = None,
) -> Report:
    """Measure a partition. Collective.

    `parts` has a label per owned vertex, and defaults to the owning ranks. `nparts` defaults to
    what the labels imply; (8, 16) means 8 nodes of 16 parts. `targets` has each part's share of the
    load, or one per weight column, and defaults to equal ones.
    """
    share = share_of(g, "evaluate")
    labels, shape = options.checked_parts(share, parts, nparts)
    with share.layout.comm.together() as agreed:
        shares = options.as_shares(share, targets, shape.nparts)
        agreed["targets"] = None if targets is None else shares.tolist()
    return measure(share, labels, shares, shape.node_size)


def measure(share: Share, parts: Array, shares: Array, node_size: int | None) -> Report:
    """`evaluate` for checked arguments."""
    layout, nparts = share.layout, len(shares)
    comm, local_parts = layout.comm, layout.halo.extend(parts)
    weights = options.weight_columns(share)
    own_loads = sum_by_label(parts.astype(np.intp), weights, nparts)
    loads: dict[EdgeKey, Array] = {options.VERTICES: own_loads}
    cut, volume, node_volume, edge_sets, cut_sets = {}, {}, {}, [], []
    for key, held in share.edges.items():
        edges, counted = (
            of_one_kind(held.offsets, held.pins, held.weights),
            held.owners == comm.rank,
        )
        edge_loads, volumes, cut_edges = measure_edges(edges, counted, local_parts, nparts, 1)
        loads[key] = edge_loads
        cut[key] = float(comm.allreduce(held.weights[cut_edges[counted[cut_edges]]].sum()))
        volume[key] = float(comm.allreduce(volumes[0]))
        edge_sets.append(edges)
        cut_sets.append(edges.select(cut_edges))
        if node_size is not None:
            nodes = local_parts // node_size
            between = measure_edges(cut_sets[-1], counted[cut_edges], nodes, nparts, 1)
            node_volume[key] = float(comm.allreduce(between.volumes[0]))
    touching = _Touching(concatenate_edges(cut_sets), local_parts, nparts)
    loads[options.WITH_GHOSTS] = own_loads + touching.ghost_loads(weights)
    loads = {key: comm.allreduce(columns) for key, columns in loads.items()}
    by_column = {
        key: imbalances(columns, shares[:, : columns.shape[1]]).tolist()
        for key, columns in loads.items()
    }
    imbalance = {key: max(values) for key, values in by_column.items()}
    for key, columns in loads.items():
        loads[key] = columns[:, 0] if key in share.edges or share.weights.ndim == 1 else columns
    pieces = Components(comm, edge_sets, local_parts, layout.n_owned, layout.halo.update)
    per_part = comm.allreduce(np.bincount(pieces.parts[pieces.is_leader], minlength=nparts))
    neighbours, across = touching.neighbours(comm), None if node_size is None else node_volume
    return Report(nparts, loads, imbalance, cut, volume, neighbours, per_part, by_column, across)


class _Touching:
    """Which parts the cut edges touch. Products of these patterns never pair pin with pin."""

    def __init__(self, cut: Edges, local_parts: Array, nparts: int) -> None:
        self._local_parts, self._nparts = local_parts, nparts
        ones, n_edges = np.ones(len(cut.pins), bool), len(cut.weights)
        self._pins = scipy.sparse.csr_array(
            (ones, cut.pins, cut.offsets), (n_edges, len(local_parts))
        )
        self._parts = scipy.sparse.csr_array(
            (ones.copy(), take(local_parts, cut.pins), cut.offsets.copy()), (n_edges, nparts)
        )
        self._parts.sum_duplicates()

    def ghost_loads(self, weights: Array) -> Array:
        """Per part, the weight of this rank's vertices that are its ghosts."""
        beside = self._pins.T.tocsr() @ self._parts
        vertices, parts = row_of_entries(beside.indptr), beside.indices
        ghosts = (vertices < len(weights)) & (parts != self._local_parts[vertices])
        return sum_by_label(parts[ghosts], weights[vertices[ghosts]], self._nparts)

    def neighbours(self, comm: Comm) -> Array:
        """Per part, the number of others that it shares an edge with. Collective."""
        pairs = (self._parts.T.tocsr() @ self._parts).tocoo()
        plan = Exchange(comm, pairs.row % comm.size)
        part, other = distinct_pairs(
            plan.forward(pairs.row.astype(np.int32)), plan.forward(pairs.col.astype(np.int32))
        )
        return comm.allreduce(np.bincount(part[part != other], minlength=self._nparts))
