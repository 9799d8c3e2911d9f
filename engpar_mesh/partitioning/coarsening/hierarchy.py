"""The levels from the finest to the coarsest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from engpar_mesh.parallel.arrays import Array, row_of_entries, scramble, take
from engpar_mesh.partitioning.coarsening import tuning
from engpar_mesh.partitioning.coarsening.clustering import cluster
from engpar_mesh.partitioning.coarsening.contraction import contract
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng

#: From a label per vertex of one level to a label per vertex of the level before.
Projection = Callable[[Array], Array]


def coarsest_size(n_vertices: float, nparts: int) -> int:
    """How far to shrink a graph that has so many vertices."""
    wanted = max(tuning.COARSEST, tuning.COARSEST_PER_PART * nparts)
    wanted = min(wanted, int(n_vertices // tuning.LEAST_REDUCTION))
    return max(wanted, tuning.FEWEST_PER_PART * nparts, tuning.WHOLE_UP_TO)


def coarsen(
    finest: Level, wanted: int, roughens: bool, context: Context
) -> tuple[list[Level], list[Projection]]:
    """Levels down to about `wanted` vertices, and the way back from each new one. Collective."""
    preset, rng = context.preset, own_rng(finest.comm, context.rng)
    totals = finest.comm.allreduce(np.einsum("vc->c", finest.vertices.weights))
    scales = np.where(totals > 0, 1 / np.maximum(totals, 1e-300), 0.0)
    scales[: finest.n_kinds] = 0
    heaviest = tuning.HEAVIEST_CLUSTER / wanted * max(int(np.count_nonzero(scales)), 1)
    levels: list[Level] = [finest]
    projections: list[Projection] = []
    while (level := levels[-1]).n_global > tuning.NEAR_ENOUGH * wanted:
        context.progress("coarsening", 0.3 * (1 - level.n_global / finest.n_global))
        weights, _, old_parts, fixed, communities, _ = level.vertices
        keys = scramble(communities).view(np.int64) ^ (old_parts.astype(np.int64) << 32) + fixed
        largest = preset.first_cluster if len(levels) == 1 else preset.cluster
        size = int(np.clip(level.n_global / wanted, 2, largest))
        clusters = cluster(level, np.einsum("vc,c->v", weights, scales), keys, heaviest, size, rng)
        coarser = contract(level, clusters, tuning.LONGEST_SPLIT)
        if coarser.n_global > tuning.LEAST_SHRINKAGE * level.n_global:
            break
        if roughens:
            _roughen(coarser, raggedness(level.n_global / coarser.n_global))
        levels.append(coarser)
        projections.append(partial(take, indices=clusters))
    return levels, projections


def raggedness(cluster_size: float) -> float:
    """How many times longer a cut round such clusters is than it will be once refined."""
    return float(cluster_size**tuning.RAGGEDNESS_POWER)


def _roughen(level: Level, factor: float) -> None:
    """Make the edges between ranks heavier, in place, leaving the load of uncut edges the same.

    A cut round ragged clusters is longer than the cut that it will be refined into. The borders
    between ranks do not grow ragged, so they would look like the best place to cut.
    """
    offsets, pins, weights, kinds = level.interface
    added, rows = (factor - 1) * weights, row_of_entries(offsets)
    level.edges.weights[level.interface_rows] += added
    own = np.flatnonzero(pins < level.n_owned)
    refunds = (added / np.diff(offsets))[rows[own]]
    np.subtract.at(level.vertices.weights, (pins[own], kinds[rows[own]]), refunds)
