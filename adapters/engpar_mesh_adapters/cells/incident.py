"""Labels carried between cells and their points: each takes the lowest that touches it."""

from collections.abc import Iterable

import numpy as np

from engpar_mesh.parallel.arrays import Array

NOBODY = np.iinfo(np.int32).max


def lowest_at_cells(nodes: Array, point_labels: Array) -> Array:
    """The lowest label among the points in each row of `nodes`."""
    lowest: Array = point_labels[nodes].min(axis=1)
    return lowest


def lowest_at_points(blocks: Iterable[tuple[Array, Array]], count: int, unused: int) -> Array:
    """The lowest label among each point's cells, or `unused` for a point in no cell.

    A block is the nodes of some cells, a row for each, and those cells' labels.
    """
    lowest = np.full(count, NOBODY, np.int32)
    for nodes, labels in blocks:
        np.minimum.at(lowest, nodes.ravel(), np.repeat(labels.astype(np.int32), nodes.shape[1]))
    lowest[lowest == NOBODY] = unused
    return lowest
