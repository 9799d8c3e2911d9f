"""The coarsest level, whole on every rank: ways to a first partition."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing.relabel import best_names
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level, places_in_runs, sum_by_label
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.initial import tuning
from engpar_mesh.partitioning.initial.load_flows import shift_load
from engpar_mesh.partitioning.initial.metis import clique_graph, metis_parts


class Starts:
    """Each way honours `fixed`."""

    def __init__(self, level: Level, goal: Goal, rng: np.random.Generator) -> None:
        self._level, self._goal, self._rng = level, goal, rng

    def afresh(self, count: int) -> list[Callable[[], Array]]:
        """Partitions that ignore where the vertices are."""
        return [self._by_metis] * count

    def from_old_parts(self) -> list[Callable[[], Array]]:
        """Partitions near the one that there is."""
        parts = self._pinned(self._level.vertices.old_parts)
        state = State(self._level, self._goal, parts)
        if state.counts.all() and not self._is_far_out(state, 0.0):
            return [parts.copy]
        return [
            partial(self._shifted, parts, leap, 0.0)
            for leap in (tuning.DIFFUSING, tuning.STRAIGHT, tuning.MIXED)
        ]

    def traded(self) -> list[Callable[[], Array]]:
        """The partition that there is, after the trades that refinement could not find."""
        return [partial(self._traded, leap) for leap in (tuning.STRAIGHT, tuning.MIXED)]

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
        _, sizes, old_parts, fixed, *_ = level.vertices
        wanted, priorities = np.where(fixed >= 0, fixed, old_parts), sizes + (fixed >= 0)
        parts = best_names(level.comm, parts, wanted, priorities, goal.classes)[parts]
        leap_cost = tuning.STRAIGHT if self._rng.random() < 0.5 else tuning.MIXED
        return self._shifted(self._pinned(parts), leap_cost, tuning.SLIGHT_OVERLOAD)

    def _pinned(self, parts: Array) -> Array:
        fixed = self._level.vertices.fixed
        return np.where(fixed >= 0, fixed, parts)

    def _is_far_out(self, state: State, slack: float) -> bool:
        """Whether refinement could not cope alone. Cut edges make edge loads rougher."""
        goal = self._goal
        fullness = (state.loads / goal.even_loads(state.loads)).max(axis=0)
        slacks = np.where(
            np.arange(goal.n_columns) < self._level.n_kinds, 2 * tuning.SLIGHT_OVERLOAD, slack
        )
        return bool((fullness > goal.tolerances + slacks).any())

    def _shifted(self, parts: Array, leap_cost: float, slack: float) -> Array:
        level, goal, parts = self._level, self._goal, parts.copy()
        if level.n_owned > goal.nparts:
            if not np.bincount(parts, minlength=goal.nparts).all():
                for floor in tuning.GROWTH_FLOORS:
                    self._shift(parts, goal.columns[:1], leap_cost, floor)
            if self._is_far_out(State(level, goal, parts), slack):
                self._shift(parts, goal.columns, leap_cost)
        return self._filled(parts)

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
        shift_load(self._graph, parts, weights, movable, bounds, leap_cost)

    def _filled(self, parts: Array) -> Array:
        """Give each empty part a vertex, from the parts that have the most."""
        sizes = np.bincount(parts, minlength=self._goal.nparts)
        empty = np.flatnonzero(sizes == 0)
        if len(empty):
            is_free = self._level.vertices.fixed < 0
            order = np.lexsort((is_free, parts))
            places = places_in_runs(parts[order])
            spare = np.flatnonzero((places > 0) & is_free[order])
            donated = order[spare[np.argsort(-places[spare], kind="stable")]][: len(empty)]
            parts[donated] = empty[: len(donated)]
        return parts
