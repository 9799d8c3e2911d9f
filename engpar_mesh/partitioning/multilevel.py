"""Coarsen on the ranks, solve the coarsest level, and refine on the way back up."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array, row_of_entries, scramble, take
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.balancing.strays import absorb_strays
from engpar_mesh.partitioning.balancing.tolerances import Balancer
from engpar_mesh.partitioning.balancing.tuning import WORTH_OF_CONNECTION
from engpar_mesh.partitioning.coarsening import tuning
from engpar_mesh.partitioning.coarsening.clustering import cluster
from engpar_mesh.partitioning.coarsening.contraction import contract
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng
from engpar_mesh.partitioning.initial.starts import Starts
from engpar_mesh.partitioning.placement.redistribution import replicate
from engpar_mesh.partitioning.presets import Preset
from engpar_mesh.partitioning.refinement.refiner import Refiner
from engpar_mesh.partitioning.refinement.rounds import refined
from engpar_mesh.partitioning.refinement.tuning import FIRST_PENALTY_FACTORS


class Proposal(NamedTuple):
    """Labels for a level, not yet refined on it, and the multipliers to refine them with."""

    parts: Array
    multipliers: Array | None


class _Candidate(NamedTuple):
    merit: Score
    parts: Array
    multipliers: Array


@dataclass
class Multilevel:
    """One run. With `repartitions` it improves the parts that the level's vertices are in."""

    goal: Goal
    repartitions: bool
    context: Context

    @property
    def preset(self) -> Preset:
        return self.context.preset

    @property
    def rng(self) -> np.random.Generator:
        return self.context.rng

    def cycle(self, finest: Level, trades: bool = False) -> list[Proposal]:
        """One or two proposals. With `trades`, starts from `Starts.traded`. Collective."""
        levels, clusterings = self._coarsen(finest)
        self.context.progress("first parts", 0.3)
        first = Proposal(*self._solve_coarsest(levels[-1], finest.n_global, trades))
        return [self._uncoarsen(levels, clusterings, first)]

    def v_cycle(self, finest: Level, parts: Array, other: Array | None = None) -> Proposal:
        """Refine `parts` on new levels, whose clusters cross no border of it or of `other`."""
        communities = parts + (0 if other is None else other.astype(np.int64) * self.goal.nparts)
        vertices = finest.vertices._replace(communities=communities.astype(np.int64))
        levels, clusterings = self._coarsen(replace(finest, vertices=vertices))
        coarse = (levels[-1].vertices.communities % self.goal.nparts).astype(np.int32)
        refiner = refined(levels[-1], self.goal, coarse, None, self.context)
        return self._uncoarsen(levels, clusterings, Proposal(refiner.parts, refiner.multipliers))

    def _uncoarsen(
        self, levels: list[Level], clusterings: list[Array], first: Proposal
    ) -> Proposal:
        (parts, multipliers), coarsest = first, levels[-1]
        while len(levels) > 1:
            level = levels.pop()
            self.context.progress("refining", 0.9 - 0.5 * len(levels) / (len(levels) + 1))
            if level is not coarsest:
                refiner = refined(level, self.goal, parts, multipliers, self.context)
                parts, multipliers = refiner.parts, refiner.multipliers
            parts = take(parts, clusterings.pop())
        return Proposal(parts, multipliers)

    def _coarsen(self, finest: Level) -> tuple[list[Level], list[Array]]:
        nparts, rng = self.goal.nparts, own_rng(finest.comm, self.rng)
        wanted = min(
            max(tuning.COARSEST, tuning.COARSEST_PER_PART * nparts),
            finest.n_global // tuning.LEAST_REDUCTION,
        )
        wanted = max(wanted, tuning.FEWEST_PER_PART * nparts, tuning.WHOLE_UP_TO)
        totals = finest.comm.allreduce(finest.vertices.weights.sum(axis=0))
        scales = np.where(totals > 0, 1 / np.maximum(totals, 1e-300), 0.0)
        scales[: finest.n_kinds] = 0
        heaviest = tuning.HEAVIEST_CLUSTER / wanted * max(int(np.count_nonzero(scales)), 1)
        levels, clusterings = [finest], []
        while (level := levels[-1]).n_global > tuning.NEAR_ENOUGH * wanted:
            self.context.progress("coarsening", 0.3 * (1 - level.n_global / finest.n_global))
            weights, _, old_parts, fixed, communities, _ = level.vertices
            keys = scramble(communities).view(np.int64) ^ (old_parts.astype(np.int64) << 32) + fixed
            size = int(
                np.clip(
                    level.n_global / wanted,
                    2,
                    self.preset.first_cluster if len(levels) == 1 else self.preset.cluster,
                )
            )
            clusters = cluster(
                level, np.einsum("vc,c->v", weights, scales), keys, heaviest, size, rng
            )
            coarser = contract(level, clusters, tuning.LONGEST_SPLIT)
            if coarser.n_global > tuning.LEAST_SHRINKAGE * level.n_global:
                break
            if not self.repartitions:
                _roughen(coarser, (level.n_global / coarser.n_global) ** tuning.RAGGEDNESS_POWER)
            levels.append(coarser)
            clusterings.append(clusters)
        return levels, clusterings

    def _solve_coarsest(self, level: Level, n_finest: int, trades: bool) -> tuple[Array, Array]:
        comm, rng = level.comm, own_rng(level.comm, self.rng)
        whole, mine = replicate(level)
        starts = Starts(whole, self.goal, rng)
        if not trades:
            ways = starts.from_old_parts() if self.repartitions else []
            each = max(min(20_000 // whole.n_global, self.preset.starts), 1)
            ways += starts.afresh(max(each * comm.size - len(ways), 1))
        else:
            ways = starts.traded() * comm.size
        raggedness = (n_finest / whole.n_global) ** tuning.RAGGEDNESS_POWER
        found = [
            self._finished(whole, way(), rng)
            if whole.n_global == n_finest
            else self._refined(whole, way(), rng, raggedness)
            for way in ways[comm.rank :: comm.size]
        ]
        best = min(found, key=lambda candidate: candidate.merit)
        merits = comm.allgather(best.merit)
        sent = slice(None if merits.index(min(merits)) == comm.rank else 0)
        parts, multipliers = (
            allgather_rows(comm, rows[sent]) for rows in (best.parts, best.multipliers)
        )
        return parts[mine], multipliers

    def _refined(
        self, level: Level, parts: Array, rng: np.random.Generator, raggedness: float
    ) -> _Candidate:
        refiner = Refiner(level, self.goal, parts, rng)
        # With no multipliers yet, only a steep penalty keeps the first sweeps in balance.
        for refiner.penalty_factor in FIRST_PENALTY_FACTORS:
            refiner.sweep(self.preset)
        refiner.penalty_factor = 1.0
        refiner.improve(self.preset)
        if not self.repartitions:
            absorbed = absorb_strays(level, refiner.local_parts, self.goal.nparts)
            if absorbed is not None:
                other = Refiner(level, self.goal, absorbed, rng, refiner.multipliers)
                other.improve(self.preset)
                if _outlook(other, raggedness) < WORTH_OF_CONNECTION * _outlook(
                    refiner, raggedness
                ):
                    refiner = other
        score = Score((), refiner.score().empty_parts, 0.0, _outlook(refiner, raggedness))
        return _Candidate(score, refiner.parts, refiner.multipliers)

    def _finished(self, level: Level, parts: Array, rng: np.random.Generator) -> _Candidate:
        balancer = Balancer(level, self.goal, self.preset, rng)
        balancer.balance(parts, None)
        balancer.enforce()
        if not self.repartitions:
            balancer.connect()
        multipliers = np.zeros((self.goal.nparts, self.goal.n_columns))
        return _Candidate(balancer.score, balancer.parts, multipliers)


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
    cost += (2 * refiner.volume + refiner.goal.migration_weight + 1e-9) * refiner.overload()
    offsets, pins, weights, kinds = level.edges.select(
        level.measure_edges(refiner.local_parts, refiner.goal.nparts).cut_edges
    )
    old_parts = level.vertices.old_parts[pins]
    is_new = np.minimum.reduceat(old_parts, offsets[:-1]) == np.maximum.reduceat(
        old_parts, offsets[:-1]
    )
    return cost - (1 - 1 / raggedness) * float((weights * level.in_volume[kinds])[is_new].sum())
