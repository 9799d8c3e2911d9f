"""What the caller asks of the parts, checked."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arguments import all_or_none, as_weights
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning import options


@dataclass(frozen=True)
class Request:
    """The goals of `partition` or `balance`, in the terms of the caller's graph."""

    share: Share
    shape: options.Shape
    priorities: dict[EdgeKey, options.Tolerance]
    shares: Array  #: parts by weight columns
    fixed: Array
    connected: tuple[EdgeKey, ...] | None  #: the edge types through which a part is one piece
    sizes: Array  #: per owned vertex, its share of what moving everything would cost

    @staticmethod
    def checked(
        share: Share,
        shape: options.Shape,
        priorities: object,
        targets: object,
        fixed: object,
        connected: object,
        sizes: object = None,
    ) -> Request:
        """Collective."""
        layout, comm = share.layout, share.layout.comm
        costs = np.empty(0)
        with comm.together() as agreed:
            agreed["priorities"] = tolerances = options.as_priorities(share, priorities)
            shares = options.as_shares(share, targets, shape.nparts)
            agreed["targets"] = None if targets is None else shares.tolist()
            agreed["connected"] = edge_types = options.as_connected(share, connected)
            labels = options.as_fixed(share, fixed, shape.nparts)
            if sizes is not None:
                costs = as_weights(sizes, "sizes", layout.owned_ids, "vertex")
        all_or_none(comm, sizes is not None, layout.n_owned, "sizes")
        options.check_fixed_groups(share, labels)
        if not comm.any(sizes is not None):
            # Each column counts alike, whatever its unit.
            weights = options.weight_columns(share)
            totals = comm.allreduce(np.einsum("vc->c", weights))
            costs = np.einsum("vc->v", weights / np.where(totals > 0, totals, 1.0))
        costs = fractions(share, costs)
        return Request(share, shape, tolerances, shares, labels, edge_types, costs)


def fractions(share: Share, amounts: Array) -> Array:
    """Each owned vertex's share of the total; equal shares if that is zero. Collective."""
    total = float(share.layout.comm.allreduce(amounts.sum()))
    if total:
        return amounts / total
    return np.full(len(amounts), 1 / max(share.layout.comm.total(len(amounts)), 1))
