"""`evaluate`: the loads and the cut of a partition."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning import options
from engpar_mesh.partitioning.goal import imbalances
from engpar_mesh.partitioning.hypergraph.columns import sum_by_label
from engpar_mesh.partitioning.hypergraph.components import Components, local_roots
from engpar_mesh.partitioning.hypergraph.edges import Edges, measure_edges, of_one_kind
from engpar_mesh.partitioning.reporting.contacts import Contacts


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
    #: Per edge type, the weight of the cut edges that touch each part.
    part_cut: dict[EdgeKey, Array] = field(default_factory=dict)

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
            "part_cut": {str(key): each.tolist() for key, each in self.part_cut.items()},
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
        shares = options.as_targets(share, targets, shape.nparts)
        agreed["targets"] = None if targets is None else shares.tolist()
    return measure(share, labels, shares, shape.node_size)


def measure(
    share: Share, parts: Array, shares: Array, node_size: int | None, are_whole: bool = False
) -> Report:
    """`evaluate` for checked arguments. Parts that `are_whole` are known to be one piece each."""
    layout, nparts = share.layout, len(shares)
    comm, local_parts = layout.comm, layout.halo.extend(parts)
    edge_sets = edges_of(share, share.edges)
    tally = _Tally(share, edge_sets, local_parts, nparts, node_size)
    loads = {key: comm.allreduce(columns) for key, columns in tally.loads.items()}
    by_column = {
        key: imbalances(columns, shares[:, : columns.shape[1]]).tolist()
        for key, columns in loads.items()
    }
    imbalance = {key: max(values) for key, values in by_column.items()}
    for key, columns in loads.items():
        loads[key] = columns[:, 0] if key in share.edges or share.weights.ndim == 1 else columns
    cut, volume, node_volume = (
        dict(zip(share.edges, row, strict=True)) for row in comm.allreduce(tally.cuts).tolist()
    )
    neighbours, across = tally.contacts.neighbours(comm), None if node_size is None else node_volume
    per_part = (
        np.ones(nparts, np.int64) if are_whole else count_pieces(share, parts, nparts, share.edges)
    )
    part_cut = {key: comm.allreduce(amounts) for key, amounts in tally.part_cut.items()}
    return Report(
        nparts, loads, imbalance, cut, volume, neighbours, per_part, by_column, across, part_cut
    )


def count_pieces(share: Share, parts: Array, nparts: int, through: Iterable[EdgeKey]) -> Array:
    """Per part, its pieces if only edges of these types connect. Collective."""
    layout = share.layout
    local_parts = layout.halo.extend(parts)
    roots = local_roots(edges_of(share, through), local_parts, np.ones(1, bool))
    pieces = Components(layout.halo, roots, local_parts)
    return pieces.per_part(nparts)


def edges_of(share: Share, keys: Iterable[EdgeKey]) -> list[Edges]:
    """The held edges of these types, as the kernels take them."""
    held = (share.edges[key] for key in keys)
    return [of_one_kind(edges.offsets, edges.pins, edges.weights) for edges in held]


class _Tally:
    """This rank's share of the loads and cuts. Local."""

    def __init__(
        self,
        share: Share,
        edge_sets: list[Edges],
        local_parts: Array,
        nparts: int,
        node_size: int | None,
    ) -> None:
        weights = options.weight_columns(share)
        parts = local_parts[: len(weights)].astype(np.intp)
        self.loads: dict[EdgeKey, Array] = {options.VERTICES: sum_by_label(parts, weights, nparts)}
        #: The cut, the volume and the volume between nodes, by edge types.
        self.cuts = np.zeros((3, len(edge_sets)))
        self.part_cut: dict[EdgeKey, Array] = {}
        cut_sets = []
        for kind, (key, edges) in enumerate(zip(share.edges, edge_sets, strict=True)):
            counted = share.edges[key].owners == share.layout.comm.rank
            self.loads[key], volumes, rows, _ = measure_edges(
                edges, counted, local_parts, nparts, 1
            )
            self.cuts[:2, kind] = edges.weights[rows[counted[rows]]].sum(), volumes[0]
            cut = edges.select(rows), counted[rows]
            self.part_cut[key] = measure_edges(*cut, local_parts, nparts, 1).loads[:, 0]
            if node_size is not None:
                self.cuts[2, kind] = measure_edges(
                    *cut, local_parts // node_size, nparts, 1
                ).volumes[0]
            cut_sets.append((edges, rows, counted))
        self.contacts = Contacts(cut_sets, local_parts, nparts)
        inner = sum_by_label(parts, weights * self.contacts.is_inner[: len(parts), None], nparts)
        self.loads[options.WITH_GHOSTS] = inner + self.contacts.totals(weights)
