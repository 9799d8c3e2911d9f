"""The pool of starts: ways to first parts of a small level that is whole on this rank."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.balancing.packing import pack
from engpar_mesh.partitioning.balancing.relabel import best_names
from engpar_mesh.partitioning.balancing.strays import Strays
from engpar_mesh.partitioning.coarsening.hierarchy import as_plain_graph
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.columns import sum_by_label
from engpar_mesh.partitioning.hypergraph.level import Level, places_in_parts
from engpar_mesh.partitioning.hypergraph.partitioned import PartitionedLevel
from engpar_mesh.partitioning.hypergraph.subgraphs import restricted
from engpar_mesh.partitioning.initial.bisection import bisect
from engpar_mesh.partitioning.initial.transfers import transfer_load

#: A start makes a label per vertex, and honours `fixed`.
Start = Callable[[np.random.Generator], Array]

#: What it costs load to leap to a distant part, in borders crossed. Each suits some inputs.
STRAIGHT, MIXED, DIFFUSING = 1.3, 2.6, 50.0
#: Refinement alone copes with this much overload, over the tolerance.
SLIGHT_OVERLOAD = 0.1
#: The share of each allowance that a start uses; the rest absorbs its errors.
ROOM = 0.9
#: A new part first takes a piece of one other, to this share of its load; then both draw on more.
GROWTH_FLOORS = (0.45, 0.8)


class Pool:
    """The starts that suit a level and a goal."""

    def __init__(self, level: Level, goal: Goal, tries: int) -> None:
        self._level, self._goal, self._graph, self._tries = (
            level,
            goal,
            as_plain_graph(level),
            tries,
        )
        self._weights = np.maximum(level.spread_weights[:, goal.columns], 0.0)
        self._has_fixed = bool((level.vertices.fixed >= 0).any())

    def for_rank(self, comm: Comm, count: int) -> tuple[list[Start], list[Start]]:
        """This rank's starts, at least one: those that suit the input, and plain bisections."""
        level, goal, special = self._level, self._goal, list[Start]()
        if goal.repartitions:
            state = PartitionedLevel(level, goal, pinned(level, level.vertices.old_parts))
            leaps = (DIFFUSING, STRAIGHT, MIXED) * is_far_out(state, 0.0)
            special = [partial(self._transferred, state.parts, leap, 0.0) for leap in leaps]
            special = special or [lambda _: state.parts]
            if goal.stray_weight and (whole := Strays(state).absorbed()) is not None:
                special.append(partial(self._transferred, whole, DIFFUSING, 0.0))
        if len((bodies := level.components(np.zeros(level.n_owned, np.int32))).parts) > 1:
            special.append(partial(self._by_bodies, bodies.fragment_of))
        own = special[comm.rank :: comm.size]
        count = max(count - len(own), comm.rank == len(special) % comm.size, not own)
        return own, [self._by_bisection] * count

    def _bisect(
        self, graph: Level, weights: Array, targets: Array, rng: np.random.Generator
    ) -> Array:
        tolerances = 1 + ROOM * (self._goal.finite_tolerances[self._goal.columns] - 1)
        # Few tries leave both sides in one piece, if the weights lie apart.
        search = (4 * self._tries, 1.0) if self._goal.connected is not None else (self._tries, 0.0)
        return bisect(graph, weights, targets, tolerances, int(rng.integers(2**31)), *search)

    def _by_bisection(self, rng: np.random.Generator) -> Array:
        targets = self._goal.targets[:, self._goal.columns]
        return self._named(self._bisect(self._graph, self._weights, targets, rng), rng)

    def _by_bodies(self, bodies: Array, rng: np.random.Generator) -> Array:
        """Pack the bodies whole. Each that fits no part is cut, to fill those with most room."""
        goal, columns = self._goal, self._goal.columns
        weights = sum_by_label(bodies, self._weights, int(bodies.max()) + 1)
        weights /= np.maximum(weights.sum(axis=0), 1e-300)
        even, parts = goal.targets[:, columns], np.empty(len(bodies), np.int32)
        rooms = even * goal.finite_tolerances[columns]
        reserves = (1 - ROOM) * (rooms - even).mean(axis=1)

        def cut(body: int | np.integer[Any]) -> None:
            free = np.maximum(rooms.mean(axis=1) - 5 * reserves, 1e-12)
            hosts, is_in = np.argsort(-free, kind="stable"), bodies == body
            amounts = np.diff(np.minimum(np.cumsum(free[hosts]), weights[body].mean()), prepend=0)
            count = max(int(np.count_nonzero(amounts > 0)), 1)
            targets = (amounts[:count, None] + 1e-300).repeat(len(columns), axis=1)
            parts[is_in] = hosts[
                self._bisect(restricted(self._graph, is_in), self._weights[is_in], targets, rng)
            ]
            rooms[hosts[:count]] -= targets / targets.sum(axis=0) * weights[body]

        is_whole = (weights <= rooms.max(axis=0)).all(axis=1)
        for body in np.flatnonzero(~is_whole):
            cut(body)
        homes = np.full(len(weights), -1, np.int32)
        homes[is_whole] = pack(weights[is_whole], homes[is_whole], rooms)
        rooms -= sum_by_label(homes[is_whole], weights[is_whole], goal.nparts)
        parts[is_whole[bodies]] = homes[bodies[is_whole[bodies]]]
        for part in np.flatnonzero((rooms < -1e-12).any(axis=1)):
            if len(held := np.flatnonzero(homes == part)):
                rooms[part] += weights[body := held[weights[held].sum(axis=1).argmax()]]
                cut(body)
        return self._named(parts, rng)

    def _named(self, parts: Array, rng: np.random.Generator) -> Array:
        """New parts, named to keep the fixed vertices in place, and then most of the data."""
        level, goal = self._level, self._goal
        if goal.repartitions or self._has_fixed:
            _, sizes, old_parts, fixed, *_ = level.vertices
            wanted, priorities = pinned(level, old_parts), sizes + (fixed >= 0)
            parts = pinned(
                level, best_names(level.comm, parts, wanted, priorities, goal.classes)[parts]
            )
        if self._has_fixed:
            return self._transferred(parts, rng.choice([STRAIGHT, MIXED]), SLIGHT_OVERLOAD, rng)
        return fill_empty_parts(level, parts, goal.nparts)

    def _transferred(
        self, parts: Array, leap_cost: float, slack: float, _: np.random.Generator
    ) -> Array:
        """These parts, after load has moved in bulk if refinement alone would not do."""
        level, goal, parts = self._level, self._goal, parts.copy()
        if level.n_owned > goal.nparts:
            if not np.bincount(parts, minlength=goal.nparts).all():
                for floor in GROWTH_FLOORS:
                    self._transfer(parts, goal.columns[:1], leap_cost, floor)
            if is_far_out(PartitionedLevel(level, goal, parts), slack):
                self._transfer(parts, goal.columns, leap_cost)
        return fill_empty_parts(level, parts, goal.nparts)

    def _transfer(
        self, parts: Array, columns: list[int], leap_cost: float, floor: float = 0
    ) -> None:
        """Bring each part within its tolerances, and above `floor` of an even load."""
        level, goal = self._level, self._goal
        loads = PartitionedLevel(level, goal, parts).loads
        if not (columns := [column for column in columns if loads[:, column].any()]):
            return
        weights = level.spread_weights[:, columns]
        held = sum_by_label(parts, weights, goal.nparts)
        weights = weights * (loads[:, columns] / np.maximum(held, 1e-300))[parts]
        even = goal.even_loads(loads)[:, columns]
        bounds = (even * floor, even * (1 + ROOM * (goal.finite_tolerances[columns] - 1)))
        # A vertex that carries only other loads would upset them for nothing.
        is_idle = ~level.vertices.weights[:, level.kinds.n_loads :].any(axis=1)
        movable = (level.vertices.fixed < 0) & (weights.any(axis=1) | is_idle)
        transfer_load(
            self._graph, parts, weights, movable, bounds, leap_cost, goal.migration_weight
        )


def one_each(level: Level, goal: Goal) -> Array:
    """A part to itself for each vertex that is free, if there are enough. Collective.

    A vertex keeps its old part if it can. The heaviest of the rest get the largest targets.
    """
    first, _ = level.comm.span(level.n_owned)
    columns = (
        level.spread_weights[:, goal.columns[0]],
        level.vertices.old_parts,
        level.vertices.fixed,
    )
    weights, old_parts, parts = (allgather_rows(level.comm, np.array(each)) for each in columns)
    order, is_taken = np.argsort(-weights, kind="stable"), np.zeros(goal.nparts + 1, bool)
    is_taken[parts] = is_taken[-1] = True
    staying = order[(parts[order] < 0) & ~is_taken[old_parts[order]]]
    staying = staying[np.unique(old_parts[staying], return_index=True)[1]]
    parts[staying], is_taken[old_parts[staying]] = old_parts[staying], True
    free, rest = np.flatnonzero(~is_taken), order[parts[order] < 0]
    parts[rest] = free[np.argsort(-goal.targets[free, goal.columns[0]], kind="stable")[: len(rest)]]
    return parts[first : first + level.n_owned]


def pinned(level: Level, parts: Array) -> Array:
    """These labels, with the fixed vertices in their parts."""
    return np.where(level.vertices.fixed >= 0, level.vertices.fixed, parts)


def is_far_out(state: PartitionedLevel, slack: float) -> bool:
    """Whether refinement could not cope alone. Cut edges make edge loads rougher."""
    excess, n_loads = state.excess().max(axis=0), state.level.kinds.n_loads
    is_over = (excess[:n_loads] > 2 * SLIGHT_OVERLOAD).any() or (excess[n_loads:] > slack).any()
    return bool(is_over or not state.counts.all())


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
