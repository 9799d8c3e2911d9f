"""A start for connected parts that each need their share of several weights.

METIS balances one blend of the weights, and load flows then mend each by leaps, which leave stray
pieces. A straight cut at the right angle shares out two weights at once, with both sides whole.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import shortest_path

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.initial import tuning


def swept_parts(
    graph: scipy.sparse.csr_array[Any], weights: Array, shares: Array, rng: np.random.Generator
) -> Array:
    """A part per vertex of a symmetric graph, by recursive bisection. Parts may come out empty."""
    parts = np.zeros(len(weights), np.int32)
    if len(shares) < 2 or len(weights) < 2:
        return parts
    half = len(shares) // 2
    is_first = _bisection(graph, weights, shares[:half].sum(axis=0) / shares.sum(axis=0), rng)
    for side, first, some in ((is_first, 0, shares[:half]), (~is_first, half, shares[half:])):
        parts[side] = first + swept_parts(graph[side][:, side], weights[side], some, rng)
    return parts


def _bisection(
    graph: scipy.sparse.csr_array[Any], weights: Array, wanted: Array, rng: np.random.Generator
) -> Array:
    """Of sweeps in many directions, the shortest cut among those that share the weights best."""
    totals, places = weights.sum(axis=0), _embedding(graph, rng)
    fractions = np.where(totals > 0, weights / np.maximum(totals, 1e-300), 1 / len(weights))
    pairs, found = graph.tocoo(), []
    for direction in rng.normal(size=(tuning.SWEEP_DIRECTIONS, places.shape[1])):
        order, is_first = np.argsort(places @ direction), np.zeros(len(weights), bool)
        errors = np.abs(np.cumsum(fractions[order], axis=0) - wanted).max(axis=1)
        is_first[order[: errors.argmin() + 1]] = True
        cut = pairs.data[is_first[pairs.row] != is_first[pairs.col]].sum()
        found.append((max(errors.min(), tuning.SWEEP_ERROR), cut, is_first))
    return min(found, key=lambda sweep: sweep[:2])[2]


def _embedding(graph: scipy.sparse.csr_array[Any], rng: np.random.Generator) -> Array:
    """Coordinates from the hops to a few vertices that lie far apart, as in pivot MDS."""
    count, hops = graph.shape[0], []
    pivot = int(rng.integers(count))
    for _ in range(tuning.SWEEP_PIVOTS):
        hops.append(np.minimum(shortest_path(graph, unweighted=True, indices=pivot), count))
        pivot = int(np.min(hops, axis=0).argmax())
    squares = np.transpose(hops) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    axes, lengths, _ = np.linalg.svd(squares, full_matrices=False)
    return np.asarray(axes[:, :3] * np.sqrt(lengths[:3]))
