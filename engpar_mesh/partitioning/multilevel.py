"""Coarsen on the ranks, solve the coarsest level, and refine on the way back up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array, row_of_entries, take
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.balancing.relabel import best_names
from engpar_mesh.partitioning.balancing.strays import absorb_strays
from engpar_mesh.partitioning.balancing.tolerances import Finisher
from engpar_mesh.partitioning.coarsening.clustering import cluster
from engpar_mesh.partitioning.coarsening.contraction import contract
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng
from engpar_mesh.partitioning.initial.starts import Starts
from engpar_mesh.partitioning.placement.redistribution import replicate
from engpar_mesh.partitioning.presets import Effort
from engpar_mesh.partitioning.refinement.refiner import Refiner

Progress = Callable[[str, float], None]

_WHOLE_UP_TO = 500
_COARSEST, _COARSEST_PER_PART = 3000, 30
_LEAST_SHRINKAGE = 0.95
_LONGEST_SPLIT = 8
_MOST_STARTS_A_RANK = 8
#: A cut round clusters of n vertices is about n to this power longer than it will be once refined.
_RAGGEDNESS_POWER = 0.13
#: The fraction of the tolerances that each further attempt at several criteria plans to use.
_ROOMS = (0.5, 0.2, 0.1)
_FIRST_PRESSURES = (8.0, 4.0, 2.0)


class _Candidate(NamedTuple):
    merit: Score
    parts: Array
    prices: Array


@dataclass
class Multilevel:
    """One run. With `keeps_homes` it improves the parts that the level's vertices are in."""

    goal: Goal
    keeps_homes: bool
    effort: Effort
    rng: np.random.Generator
    progress: Progress

    def run(self, finest: Level) -> Finisher:
        """Collective. The result holds the labels and their score."""
        finisher = Finisher(finest, self.goal, self.effort, self.rng)
        finisher.press(*self._cycle(finest))
        for room in _ROOMS if len(self.goal.columns) > 1 else ():
            if finisher.score.met:
                break
            stuck = replace(finest, vertices=finest.vertices._replace(homes=finisher.parts))
            again = Multilevel(
                self.goal.tightened(room), True, self.effort, self.rng, lambda *_: None
            )
            finisher.press(*again._cycle(stuck, trades=True))
        finisher.mend()
        if not self.keeps_homes:
            finisher.connect()
        return finisher

    def _cycle(self, finest: Level, trades: bool = False) -> tuple[Array, Array]:
        """Labels and prices for the finest level. With `trades`, starts from `Starts.traded`."""
        levels, clusterings = self._coarsen(finest)
        self.progress("first parts", 0.3)
        parts, prices = self._solve_coarsest(levels[-1], finest.n_global, trades)
        coarsest = levels[-1]
        while len(levels) > 1:
            level = levels.pop()
            self.progress("refining", 0.9 - 0.5 * len(levels) / (len(levels) + 1))
            if level is not coarsest:
                refiner = Refiner(level, self.goal, parts, self.rng, prices)
                refiner.improve(self.effort)
                parts, prices = refiner.parts, refiner.prices
            parts = take(parts, clusterings.pop())
        return parts, prices

    def _coarsen(self, finest: Level) -> tuple[list[Level], list[Array]]:
        nparts, rng = self.goal.nparts, own_rng(finest.comm, self.rng)
        wanted = min(max(_COARSEST, _COARSEST_PER_PART * nparts), finest.n_global // 4)
        wanted = max(wanted, 8 * nparts, _WHOLE_UP_TO)
        totals = finest.comm.allreduce(finest.vertices.weights.sum(axis=0))
        scales = np.where(totals > 0, 1 / np.maximum(totals, 1e-300), 0.0)
        scales[: finest.n_kinds] = 0
        heaviest = 3 / wanted * max(int(np.count_nonzero(scales)), 1)
        levels, clusterings = [finest], []
        while (level := levels[-1]).n_global > 1.3 * wanted:
            self.progress("coarsening", 0.3 * (1 - level.n_global / finest.n_global))
            weights, _, homes, fixed = level.vertices
            keys = (homes.astype(np.int64) << 32) + fixed
            size = int(
                np.clip(
                    level.n_global / wanted,
                    2,
                    self.effort.first_cluster if len(levels) == 1 else self.effort.cluster,
                )
            )
            clusters = cluster(
                level, np.einsum("vc,c->v", weights, scales), keys, heaviest, size, rng
            )
            coarser = contract(level, clusters, _LONGEST_SPLIT)
            if coarser.n_global > _LEAST_SHRINKAGE * level.n_global:
                break
            if not self.keeps_homes:
                _roughen(coarser, (level.n_global / coarser.n_global) ** _RAGGEDNESS_POWER)
            levels.append(coarser)
            clusterings.append(clusters)
        return levels, clusterings

    def _solve_coarsest(self, level: Level, n_finest: int, trades: bool) -> tuple[Array, Array]:
        comm, rng = level.comm, own_rng(level.comm, self.rng)
        whole, mine = replicate(level)
        starts = Starts(whole, self.goal, rng)
        if not trades:
            ways = starts.from_homes() if self.keeps_homes else []
            each = int(np.clip(self.effort.start_budget // whole.n_global, 1, _MOST_STARTS_A_RANK))
            ways += starts.afresh(max(each * comm.size - len(ways), 1))
        else:
            ways = starts.traded() * comm.size
        raggedness = (n_finest / whole.n_global) ** _RAGGEDNESS_POWER
        found = [
            self._finished(whole, way(), rng)
            if whole.n_global == n_finest
            else self._refined(whole, way(), rng, raggedness)
            for way in ways[comm.rank :: comm.size]
        ]
        best = min(found, key=lambda candidate: candidate.merit)
        merits = comm.allgather(best.merit)
        sent = slice(None if merits.index(min(merits)) == comm.rank else 0)
        parts, prices = (allgather_rows(comm, rows[sent]) for rows in (best.parts, best.prices))
        return parts[mine], prices

    def _refined(
        self, level: Level, parts: Array, rng: np.random.Generator, raggedness: float
    ) -> _Candidate:
        refiner = Refiner(level, self.goal, parts, rng)
        # With no prices yet, only stiffness keeps the first sweeps from undoing the balance.
        for refiner.pressure in _FIRST_PRESSURES:
            refiner.sweep(self.effort)
        refiner.pressure = 1.0
        refiner.improve(self.effort)
        if not self.keeps_homes:
            joined = absorb_strays(level, refiner.local_parts, self.goal.nparts)
            if joined is not None:
                other = Refiner(level, self.goal, joined, rng, refiner.prices)
                other.improve(self.effort)
                if _outlook(other, raggedness) < 1.03 * _outlook(refiner, raggedness):
                    refiner = other
        score = Score((), refiner.score().empty_parts, _outlook(refiner, raggedness))
        return _Candidate(score, refiner.parts, refiner.prices)

    def _finished(self, level: Level, parts: Array, rng: np.random.Generator) -> _Candidate:
        finisher = Finisher(level, self.goal, self.effort, rng)
        finisher.press(parts, None)
        finisher.mend()
        if not self.keeps_homes:
            finisher.connect()
        prices = np.zeros((self.goal.nparts, self.goal.n_columns))
        return _Candidate(finisher.score, finisher.parts, prices)


def _roughen(level: Level, factor: float) -> None:
    """Make the edges between ranks heavier, in place, leaving the load of uncut edges the same.

    A cut round ragged clusters is longer than the cut that it will be refined into. The borders
    between ranks do not grow ragged, so they would look like the best place to cut.
    """
    offsets, pins, weights, kinds = level.interface
    added, rows = (factor - 1) * weights, row_of_entries(offsets)
    level.edges.weights[level.interface_rows] += added
    own = np.flatnonzero(pins < level.n_owned)
    refunds = (added / np.diff(offsets))[rows[own]]
    np.subtract.at(level.vertices.weights, (pins[own], kinds[rows[own]]), refunds)


def _outlook(refiner: Refiner, raggedness: float) -> float:
    """What the cost is likely to be on the finest level.

    New borders will be smoothed, and those that the parts started with are smooth already.
    """
    level, cost = refiner.level, refiner.cost()
    cost += (2 * refiner.volume + refiner.goal.toll + 1e-9) * refiner.overload()
    offsets, pins, weights, kinds = level.edges.select(
        level.tally(refiner.local_parts, refiner.goal.nparts).cut_edges
    )
    homes = level.vertices.homes[pins]
    is_new = np.minimum.reduceat(homes, offsets[:-1]) == np.maximum.reduceat(homes, offsets[:-1])
    return cost - (1 - 1 / raggedness) * float((weights * level.in_volume[kinds])[is_new].sum())


def kept_in_place(level: Level, parts: Array, goal: Goal) -> Array:
    """The same parts, under the names that move the least. A fixed vertex keeps its own."""
    _, masses, homes, fixed = level.vertices
    is_pinned = level.comm.allreduce(np.bincount(fixed[fixed >= 0], minlength=goal.nparts)) > 0
    classes = np.where(is_pinned, -1.0 - np.arange(goal.nparts), goal.shares)
    return take(best_names(level.comm, parts, homes, masses, classes), parts)
