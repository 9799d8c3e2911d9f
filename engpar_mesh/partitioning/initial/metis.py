"""METIS on a small graph, guarded against the inputs that it mishandles."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from engpar_mesh.kernels.metis import borrowed_metis
from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.initial import tuning

_WEIGHT_UNITS = 1e8  # the sums fit a METIS built with 32-bit integers too


def clique_graph(level: Level) -> scipy.sparse.csr_array[Any]:
    """A plain graph whose cut resembles the volume. A long edge becomes a chain of its pins."""
    offsets, pins, weights, kinds = level.edges
    degrees, rows, n = np.diff(offsets), row_of_entries(offsets), level.n_local
    weights = weights * level.in_volume[kinds]
    is_long = degrees > tuning.LARGEST_CLIQUE
    # A random split of d pins cuts d (d + 1) / 6 of their pairs.
    pair_weights = 6 * weights * ~is_long / (degrees * (degrees + 1.0))
    short = np.flatnonzero(~is_long[rows])
    members = scipy.sparse.csr_array(
        (np.sqrt(pair_weights)[rows[short]], (rows[short], pins[short])), (len(degrees), n)
    )
    chained = np.flatnonzero(is_long[rows[1:]] & (rows[1:] == rows[:-1]))
    chains = scipy.sparse.csr_array(
        ((weights / degrees)[rows[chained]], (pins[chained], pins[chained + 1])), (n, n)
    )
    upper = scipy.sparse.triu(members.T.tocsr() @ members + chains + chains.T, 1, format="csr")
    return scipy.sparse.csr_array(upper + upper.T)


def metis_parts(
    graph: scipy.sparse.csr_array[Any], weights: Array, shares: Array, tolerance: float, seed: int
) -> Array:
    """A part per vertex of a symmetric graph without a diagonal. Parts may come out empty."""
    # METIS prints from C when a bisection leaves a side with no vertex. So no vertex may outweigh
    # a fraction of the smallest part, and no side's allowance may cover the other side.
    allowance = min(tolerance - 1, _least_ratio(shares) / 2)
    if len(weights) * shares.min() < tuning.FEWEST_PER_PART or _least_ratio(shares) < 0.002:
        return _in_runs(graph, weights, shares, seed)
    units = _in_units(weights)
    while units.max() > 1.1 * (most := units.sum() * shares.min() / tuning.FEWEST_PER_PART) + 1:
        units = np.minimum(units, int(most) + 1)
    with borrowed_metis() as pymetis:
        result = pymetis.part_graph(
            len(shares),
            pymetis.CSRAdjacency(graph.indptr.astype(np.int64), graph.indices.astype(np.int64)),
            vweights=units,
            eweights=_in_units(graph.data),
            tpwgts=shares.tolist(),
            recursive=True,
            options=pymetis.Options(seed=seed, ufactor=max(int(1000 * allowance), 1)),
        )
    return np.array(result.vertex_part, np.int32)


def _least_ratio(shares: Array) -> float:
    """The smaller side over the larger, in the most uneven of METIS's bisections."""
    if len(shares) < 2:
        return 1.0
    sides = np.split(shares, [len(shares) // 2])
    small, large = sorted(float(side.sum()) for side in sides)
    return min(small / large, *map(_least_ratio, sides))


def _in_units(weights: Array) -> Array:
    scaled: Array = weights / (weights.sum() or 1.0) * _WEIGHT_UNITS
    return scaled.astype(np.int64) + 1


def _in_runs(graph: scipy.sparse.csr_array[Any], weights: Array, shares: Array, seed: int) -> Array:
    """Runs of a breadth-first order, whose ties the seed breaks."""
    shuffle = np.random.default_rng(seed).permutation(len(weights))
    order = shuffle[reverse_cuthill_mckee(graph[shuffle][:, shuffle], symmetric_mode=True)]
    units, parts = _in_units(weights)[order], np.empty(len(weights), np.int32)
    middles = (np.cumsum(units) - units / 2) / units.sum()
    parts[order] = np.searchsorted(np.cumsum(shares)[:-1], middles)
    return parts
