"""Recursive coordinate bisection. All boxes of one depth are cut at once, and no vertex moves."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.partitioning.initial import tuning


def bisect_coordinates(comm: Comm, coords: Array, weights: Array, shares: Array) -> Array:
    """A part per owned vertex. Weights must be positive. Collective."""
    # Vertices in one place are told apart by their position in the graph.
    serials = comm.starts(len(weights))[comm.rank] + np.arange(len(weights), dtype=np.float64)
    below = np.concatenate([[0.0], np.cumsum(shares)])
    bounds, boxes = np.array([0, len(shares)]), np.zeros(len(weights), np.intp)
    while len(bounds) <= len(shares):
        firsts, ends = bounds[:-1], bounds[1:]
        middles = (firsts + ends) // 2
        fractions = (below[middles] - below[firsts]) / (below[ends] - below[firsts])
        is_upper = _Cut(comm, boxes, weights, fractions).sides(coords, serials)
        bounds = np.union1d(bounds, middles)
        halves = np.searchsorted(bounds, np.column_stack([firsts, middles]))
        boxes = halves[boxes, is_upper.astype(np.intp)]
    return boxes.astype(np.int32)


class _Cut:
    """Narrows down, by histograms, where each box has its fraction of the weight below."""

    def __init__(self, comm: Comm, boxes: Array, weights: Array, fractions: Array) -> None:
        self._comm, self._boxes, self._weights = comm, boxes, weights
        self._count = len(fractions)
        self._wanted = fractions * self._sums(boxes, weights, self._count)
        self._is_upper, self._open = np.zeros(len(boxes), bool), np.arange(len(boxes))

    def sides(self, coords: Array, serials: Array) -> Array:
        """Whether each vertex is above the cut across its box's longest axis."""
        extents = [np.subtract(*self._range(self._boxes, axis)[::-1]) for axis in coords.T]
        for axes in np.argsort(-np.array(extents), axis=0, kind="stable"):
            self._narrow(coords[self._open, axes[self._boxes[self._open]]])
        self._narrow(serials[self._open])
        last = self._open
        self._is_upper[last] = self._weights[last] > 2 * self._wanted[self._boxes[last]]
        return self._is_upper

    def _sums(self, labels: Array, weights: Array, count: int) -> Array:
        return self._comm.allreduce(np.bincount(labels, weights, count).astype(np.float64))

    def _range(self, boxes: Array, keys: Array) -> tuple[Array, Array]:
        low, high = np.full(self._count, np.inf), np.full(self._count, -np.inf)
        np.minimum.at(low, boxes, keys)
        np.maximum.at(high, boxes, keys)
        return self._comm.allreduce(low, "min"), self._comm.allreduce(high, "max")

    def _narrow(self, keys: Array) -> None:
        """Decide all the open vertices but those that tie at the cut."""
        while True:
            boxes = self._boxes[self._open]
            low, high = self._range(boxes, keys)
            if not (high > low).any():
                return
            widths = np.where(high > low, high - low, 1.0)
            bins = ((keys - low[boxes]) / widths[boxes] * (tuning.BINS - 1)).astype(np.intp)
            sums = self._sums(
                boxes * tuning.BINS + bins, self._weights[self._open], self._count * tuning.BINS
            )
            sums = sums.reshape(self._count, tuning.BINS)
            running = sums.cumsum(axis=1)
            at_cut = np.minimum((running < self._wanted[:, None]).sum(axis=1), tuning.BINS - 1)
            self._wanted -= (running - sums)[np.arange(self._count), at_cut]
            self._is_upper[self._open] = bins > at_cut[boxes]
            still_open = bins == at_cut[boxes]
            self._open, keys = self._open[still_open], keys[still_open]
