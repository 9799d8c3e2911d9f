"""Vertex weights packed greedily, where searches are stuck because some vertices are too heavy.

A vertex is *light* if it fits any part that is below its even load. So once the heavy ones are
placed within the limits, the light ones can always follow.
"""

import numpy as np

from engpar_mesh.kernels.compiling import kernel
from engpar_mesh.kernels.threads import slices
from engpar_mesh.kernels.types import F64_2D, I32
from engpar_mesh.parallel.arrays import Array, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.balancing import tuning
from engpar_mesh.partitioning.hypergraph.level import sum_by_label
from engpar_mesh.partitioning.hypergraph.state import State


def pack_greedily(state: State, columns: list[int]) -> Array | None:
    """Labels within the tolerances of these weight columns, or None if greed fails. Collective."""
    level, goal, comm = state.level, state.goal, state.level.comm
    totals = goal.even_loads(state.loads).sum(axis=0)
    limits = (goal.capacities(totals) / totals)[:, columns]
    weights, even = (level.vertices.weights / totals)[:, columns], goal.shares[:, columns]
    is_fixed = level.vertices.fixed >= 0
    slack = (even * np.minimum(goal.tolerances[columns] - 1, 1.0)).min(axis=0)
    is_heavy = (weights > slack).any(axis=1) & ~is_fixed
    # With several columns nothing is sure to follow, so all are placed if they are few.
    if len(columns) > 1 and level.n_global <= tuning.MOST_PLACED:
        is_heavy = ~is_fixed
    first, count = comm.span(np.count_nonzero(is_heavy))
    if count > tuning.MOST_PLACED or count * goal.nparts > tuning.MOST_PLACINGS:
        return None
    pinned = comm.allreduce(sum_by_label(state.parts[is_fixed], weights[is_fixed], goal.nparts))
    heavy, homes = (allgather_rows(comm, rows[is_heavy]) for rows in (weights, state.parts))
    placed = _placed(heavy, homes, limits - pinned)
    if placed is None:
        return None
    parts = state.parts.copy()
    parts[is_heavy] = placed[first : first + np.count_nonzero(is_heavy)]
    sorts = np.where(is_heavy | is_fixed, -1, weights.argmax(axis=1))
    for column, own in enumerate(weights.T):
        _pour(comm, parts, own, sorts == column, even[:, column], limits[:, column])
    return parts


def _placed(weights: Array, homes: Array, rooms: Array) -> Array | None:
    """Heaviest first, each goes where most room is left; at the first try, home if it fits."""
    order = np.argsort(-weights.max(axis=1), kind="stable")
    ordered, batch = np.ascontiguousarray(weights[order]), tuning.PLACINGS_AT_ONCE // len(rooms)
    for parts in (homes[order], np.full_like(homes, -1)):
        left = np.array(rooms, order="C")
        for rows in slices(len(order), batch + 1):
            _place(ordered[rows], parts[rows], left)
        if (left >= np.minimum(rooms, 0.0) - 1e-14).all():
            return np.asarray(parts[np.argsort(order)])
    return None


@kernel
def _place(weights: F64_2D, parts: I32, rooms: F64_2D) -> None:
    for vertex in range(len(parts)):
        best, most = 0, -np.inf
        for part in range(len(rooms)):
            left = np.inf
            for column in range(rooms.shape[1]):
                if weights[vertex, column] > 0.0:
                    left = min(left, rooms[part, column] - weights[vertex, column])
            if part == parts[vertex] and left >= 0.0:
                best = part
                break
            if left > most:
                best, most = part, left
        parts[vertex] = best
        for column in range(rooms.shape[1]):
            rooms[best, column] -= weights[vertex, column]


def _pour(
    comm: Comm, parts: Array, weights: Array, is_light: Array, even: Array, limits: Array
) -> None:
    """The light vertices that overfill a part go to those below their even load, in place."""

    def loads_of(rows: Array) -> Array:
        return np.bincount(parts[rows], weights[rows], len(even)).astype(np.float64)

    light = np.flatnonzero(is_light & (weights > 0))
    light = light[stable_order(parts[light])]
    own = loads_of(light)
    below = comm.allreduce(loads_of(~is_light)) + comm.sum_below(own) - (np.cumsum(own) - own)
    spilt = light[np.cumsum(weights[light]) + below[parts[light]] > limits[parts[light]]]
    rooms = np.maximum(even - comm.allreduce(loads_of(np.arange(len(parts))) - loads_of(spilt)), 0)
    starts = comm.sum_below(weights[spilt].sum()) + np.cumsum(weights[spilt]) - weights[spilt]
    ends = np.cumsum(rooms)
    parts[spilt] = np.minimum(np.searchsorted(ends, starts, side="right"), ends.argmax())
