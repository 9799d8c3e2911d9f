"""A start from the coordinates, for meshes so regular that no search finds their flat cuts."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.initial import tuning
from engpar_mesh.partitioning.initial.rcb import bisect_coordinates
from engpar_mesh.partitioning.initial.starts import is_far_out


def boxes_if_better(
    levels: tuple[Level, Level], parts: tuple[Array, Array], goal: Goal
) -> Array | None:
    """Boxes on the finest level, if they cut less than its `parts`. Collective.

    Each pair is for the finest level and the coarsest, which tells cheaply whether to try.
    """
    finest = levels[0]
    if not finest.vertices.coords.shape[1] or finest.comm.any((finest.vertices.fixed >= 0).any()):
        return None
    steps = _steps(finest)
    for level, rival, margin in zip(
        levels[::-1], parts[::-1], (tuning.BOXES_MARGIN, 1), strict=True
    ):
        boxes = State(level, goal, _boxes(level, goal, steps))
        # Boxes share out one load. Mending the others would undo their flat cuts, and slowly.
        if is_far_out(boxes, tuning.SLIGHT_OVERLOAD):
            return None
        if boxes.volume >= margin * State(level, goal, rival).volume:
            return None
    return boxes.parts


def _steps(level: Level) -> Array:
    """How far an edge reaches along each axis, since a box's size is to be counted in cells."""
    edges, coords = level.edges, level.vertices.coords
    sample = edges.select(np.arange(0, len(edges.weights), len(edges.weights) // 1000 + 1))
    places = level.halo.extend(coords)[sample.pins]
    low, high = (end.reduceat(places, sample.offsets[:-1]) for end in (np.minimum, np.maximum))
    # Weighted by themselves, so that it does not matter how many sampled edges lie across an axis.
    sums, squares = level.comm.allreduce([((high - low) ** power).sum(axis=0) for power in (1, 2)])
    return np.asarray(np.divide(squares, sums, out=np.ones(len(sums)), where=squares > 0))


def _boxes(level: Level, goal: Goal, steps: Array) -> Array:
    column = goal.columns[0]
    weights = (level.spread_weights if column < level.n_kinds else level.vertices.weights)[
        :, column
    ]
    weights = np.maximum(weights, 0.0)
    weights += 1e-6 * (float(level.comm.allreduce(weights.sum())) or 1.0) / level.n_global
    coords, shares = level.vertices.coords / steps, goal.shares[:, column]
    return bisect_coordinates(level.comm, coords, weights, shares, goal.node_size or 1)
