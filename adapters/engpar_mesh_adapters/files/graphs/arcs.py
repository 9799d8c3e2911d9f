"""Undirected edges from files that list each of them once in each direction."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, run_starts
from engpar_mesh.parallel.errors import listing
from engpar_mesh_adapters.files.support.source import BadFile


def one_of_each_pair(ids: Array, sources: Array, targets: Array, weights: Array) -> Array:
    """Match each arc with its reverse, and return the places of those with the lower id."""
    if (sources == targets).any():
        raise BadFile(f"vertex {listing(sources[sources == targets])} is its own neighbour")
    low, high = np.minimum(sources, targets), np.maximum(sources, targets)
    upwards = sources < targets
    # Among parallel edges, low ids meet high ones, so that the lower half of the ids survives.
    order = np.lexsort((np.where(upwards, ids, -ids), weights, high, low))
    starts = run_starts(low[order]) | run_starts(high[order]) | run_starts(weights[order])
    surplus = np.bincount(np.cumsum(starts) - 1, np.where(upwards[order], 1, -1))
    if surplus.any():
        arc = order[starts][np.flatnonzero(surplus)[0]]
        raise BadFile(
            f"the edge between vertices {low[arc]} and {high[arc]} is not listed at both with the "
            "same weight; the graph must be undirected"
        )
    ups, downs = order[upwards[order]], order[~upwards[order]]
    return np.sort(np.where(ids[ups] <= ids[downs], ups, downs))
