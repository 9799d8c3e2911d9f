"""The coarsest level, whole on every rank: ways to a first partition."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.partitioning.balancing.relabel import best_names
from engpar_mesh.partitioning.balancing.strays import strays_of
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level, places_in_parts, sum_by_label
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.initial import tuning
from engpar_mesh.partitioning.initial.load_flows import shift_load
from engpar_mesh.partitioning.initial.metis import clique_graph, metis_parts
from engpar_mesh.partitioning.initial.sweeps import swept_parts


class Starts:
    """Each way honours `fixed`."""

    def __init__(self, level: Level, goal: Goal, rng: np.random.Generator) -> None:
        self._level, self._goal, self._rng = level, goal, rng

    def for_rank(
        self, comm: Comm, tries: int, repartitions: bool, trades: bool
    ) -> tuple[list[Array], list[Array]]:
        """This rank's starts: near the partition that there is, and fresh. It gets at least one."""
        if trades:
            leaps = (tuning.STRAIGHT, tuning.MIXED)
            return [self._traded(leap) for leap in leaps[comm.rank % 2 :: comm.size]], []
        ways = self._from_old_parts() if repartitions else []
        near = [way() for way in ways[comm.rank :: comm.size]]
        count = max(tries - len(near), comm.rank == len(ways) % comm.size, not near)
        goal = self._goal
        has_several = sum(column >= self._level.n_kinds for column in goal.columns) > 1
        swept = max(tries // 2, 1) * (goal.connected is not None and has_several)
        return near, [way() for way in [self._by_metis] * count + [self._by_sweeps] * swept]

    def _from_old_parts(self) -> list[Callable[[], Array]]:
        level, goal = self._level, self._goal
        parts = _pinned(level, level.vertices.old_parts)
        ways: list[Callable[[], Array]] = [parts.copy]
        if near_enough(level, goal) is None:
            leaps = (tuning.DIFFUSING, tuning.STRAIGHT, tuning.MIXED)
            ways = [partial(self._shifted, parts, leap, 0.0) for leap in leaps]
        if goal.stray_weight and (whole := strays_of(level, goal, parts).absorbed()) is not None:
            ways.append(partial(self._shifted, whole, tuning.DIFFUSING, 0.0))
        return ways

    def _traded(self, leap_cost: float) -> Array:
        parts = self._level.vertices.old_parts.copy()
        self._shift(parts, self._goal.columns, leap_cost)
        return parts

    @cached_property
    def _graph(self) -> scipy.sparse.csr_array[Any]:
        return clique_graph(self._level)

    def _by_metis(self) -> Array:
        level, goal = self._level, self._goal
        weights = level.spread_weights[:, goal.columns]
        blend = (weights / np.maximum(weights.sum(axis=0), 1e-300)).sum(axis=1)
        seed, tolerance = int(self._rng.integers(2**31)), float(goal.tolerances.min())
        parts = metis_parts(
            self._graph,
            blend,
            goal.shares[:, goal.columns].mean(axis=1),
            1 + tuning.METIS_ROOM * (tolerance - 1),
            seed,
        )
        leap_cost = tuning.STRAIGHT if self._rng.random() < 0.5 else tuning.MIXED
        return self._shifted(self._named(parts), leap_cost, tuning.SLIGHT_OVERLOAD)

    def _by_sweeps(self) -> Array:
        level, goal = self._level, self._goal
        weights, shares = level.spread_weights[:, goal.columns], goal.shares[:, goal.columns]
        parts = self._named(swept_parts(self._graph, weights, shares, self._rng))
        return fill_empty_parts(level, parts, goal.nparts)

    def _named(self, parts: Array) -> Array:
        """New parts, named to keep the fixed vertices in place, and then most of the data."""
        level, goal = self._level, self._goal
        _, sizes, old_parts, fixed, *_ = level.vertices
        wanted, priorities = np.where(fixed >= 0, fixed, old_parts), sizes + (fixed >= 0)
        names = best_names(level.comm, parts, wanted, priorities, goal.classes, goal.node_size)
        return _pinned(level, names[parts])

    def _shifted(self, parts: Array, leap_cost: float, slack: float) -> Array:
        level, goal, parts = self._level, self._goal, parts.copy()
        if level.n_owned > goal.nparts:
            if not np.bincount(parts, minlength=goal.nparts).all():
                for floor in tuning.GROWTH_FLOORS:
                    self._shift(parts, goal.columns[:1], leap_cost, floor)
            if is_far_out(State(level, goal, parts), slack):
                self._shift(parts, goal.columns, leap_cost)
        return fill_empty_parts(level, parts, goal.nparts)

    def _shift(self, parts: Array, columns: list[int], leap_cost: float, floor: float = 0) -> None:
        """Bring each part within its tolerances, and above `floor` of an even load."""
        level, goal = self._level, self._goal
        state = State(level, goal, parts)
        columns = [column for column in columns if state.loads[:, column].any()]
        if not columns:
            return
        weights = level.spread_weights[:, columns]
        held = sum_by_label(parts, weights, goal.nparts)
        weights = weights * (state.loads[:, columns] / np.maximum(held, 1e-300))[parts]
        even = goal.even_loads(state.loads)[:, columns]
        allowed = np.minimum(goal.tolerances[columns], 2 / goal.shares.min())
        bounds = (even * floor, even * (1 + tuning.FLOW_ROOM * (allowed - 1)))
        # A vertex that carries only other loads would upset them for nothing.
        is_idle = ~level.vertices.weights[:, level.n_kinds :].any(axis=1)
        movable = (level.vertices.fixed < 0) & (weights.any(axis=1) | is_idle)
        shift_load(self._graph, parts, weights, movable, bounds, leap_cost, goal.node_size)


def tries_for(most: int, nparts: int) -> int:
    """Among many parts luck evens out, so starts differ less, and each takes longer."""
    return math.ceil(most / max(math.log(nparts, tuning.MOST_PARTS_FOR_ALL_STARTS), 1.0))


def near_enough(level: Level, goal: Goal) -> Array | None:
    """The old parts, if refinement alone can bring them within the tolerances. Collective."""
    state = State(level, goal, _pinned(level, level.vertices.old_parts))
    return state.parts if state.counts.all() and not is_far_out(state, 0.0) else None


def fill_empty_parts(level: Level, parts: Array, nparts: int) -> Array:
    """Give each empty part a vertex, from the parts that have the most. Collective."""
    comm, counts = level.comm, level.comm.allreduce(np.bincount(parts, minlength=nparts))
    empty, free = np.flatnonzero(counts == 0), np.flatnonzero(level.vertices.fixed < 0)
    if not len(empty):
        return parts
    spare = np.clip(counts - 1, 0, comm.allreduce(np.bincount(parts[free], minlength=nparts)))

    def above(height: int) -> Array:
        return np.asarray(np.clip(counts - height, 0, spare))

    height = bisect_left(range(counts.max()), True, key=lambda h: above(h).sum() <= len(empty))
    last = above(height - 1) - above(height)
    given = above(height) + last * (np.cumsum(last) <= len(empty) - above(height).sum())
    places, filled = places_in_parts(comm, parts[free], nparts), parts.copy()
    goes = places < given[parts[free]]
    filled[free[goes]] = empty[((np.cumsum(given) - given)[parts[free]] + places)[goes]]
    return filled


def _pinned(level: Level, parts: Array) -> Array:
    return np.where(level.vertices.fixed >= 0, level.vertices.fixed, parts)


def is_far_out(state: State, slack: float) -> bool:
    """Whether refinement could not cope alone. Cut edges make edge loads rougher."""
    goal = state.goal
    fullness = (state.loads / goal.even_loads(state.loads)).max(axis=0)
    is_edges = np.arange(goal.n_columns) < state.level.n_kinds
    slacks = np.where(is_edges, 2 * tuning.SLIGHT_OVERLOAD, slack)
    return bool((fullness > goal.tolerances + slacks).any())
