"""What no partition can achieve, so that no search is spent on it."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level

#: Keeps rounding from putting a tolerance just below the imbalance that it stands for.
_MARGIN = 1 + 1e-10


def least_imbalances(comm: Comm, weights: Array, shares: Array, is_whole: Array) -> Array:
    """Per column, an imbalance that no partition is below. Collective."""
    totals = comm.allreduce(np.einsum("vc->c", weights))
    heaviest = comm.allreduce([column.max(initial=0.0) for column in weights.T], "max")
    least = np.ones(len(totals))
    for column in np.flatnonzero(totals):
        even = shares[:, column] * totals[column]
        by_units = _least_for_whole_loads(even, totals[column]) if is_whole[column] else 1.0
        least[column] = max(heaviest[column] / even.max(), by_units, 1.0)
    return np.where(least > _MARGIN, least * _MARGIN, 1.0)


def _least_for_whole_loads(even: Array, total: float) -> float:
    """The lowest factor on the even loads at which their whole parts add up to the total."""
    low, high = 1.0, 1 + (len(even) + 1) / total
    while high - low > 1e-13 * high:
        middle = (low + high) / 2
        low, high = (low, middle) if np.floor(even * middle).sum() >= total else (middle, high)
    return high


def is_overloaded_by_a_hub(level: Level, goal: Goal) -> bool:
    """Whether one vertex's edges are more than a part may have, however much is cut. Collective."""
    _, pins, weights, kinds = level.edges
    degrees, comm = np.diff(level.edges.offsets), level.comm
    for kind in (column for column in goal.columns if column < level.n_kinds):
        own, inner = weights * (kinds == kind), level.vertices.weights[:, kind]
        at_vertices = (
            inner + np.bincount(pins, np.repeat(own, degrees), level.n_local)[: len(inner)]
        )
        most = comm.allreduce(
            inner.sum() + (own * level.counted) @ np.minimum(degrees, goal.nparts)
        )
        allowed = most * min(goal.shares[:, kind].max() * goal.tolerances[kind], 1.0) * _MARGIN
        if comm.any(at_vertices.max(initial=0.0) > allowed):
            return True
    return False
