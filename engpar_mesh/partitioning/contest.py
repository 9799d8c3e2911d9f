"""First partitions compete on the coarsest level, and the poor ones drop out early."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from engpar_mesh.kernels.threads import side_by_side
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.partitioning.balancing.strays import strays_of
from engpar_mesh.partitioning.balancing.tolerances import Balancer
from engpar_mesh.partitioning.balancing.tuning import WORTH_OF_CONNECTION
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.initial.tuning import MOST_MISSING_STARTS
from engpar_mesh.partitioning.refinement.refiner import Refiner
from engpar_mesh.partitioning.refinement.tuning import FIRST_PENALTY_FACTORS, NODE_WEIGHT

T = TypeVar("T")


class Candidate(NamedTuple):
    """Refined labels, and how good they look."""

    merit: Score
    parts: Array
    multipliers: Array


class Contest:
    """Picks the best of several partitions of one level. Collective."""

    def __init__(
        self, level: Level, goal: Goal, repartitions: bool, raggedness: float, context: Context
    ) -> None:
        self._level, self._goal, self._repartitions = level, goal, repartitions
        self._raggedness, self._context = raggedness, context

    def winner(self, finalists: list[Array], entrants: list[Array], is_brief: bool) -> Candidate:
        """Half of the entrants drop out after each of the first sweeps. A brief one ends there."""
        kept, rest = ([self._refiner(parts) for parts in some] for some in (finalists, entrants))
        # With no multipliers yet, only a steep penalty keeps the first sweeps in balance.
        for factor in FIRST_PENALTY_FACTORS:
            for refiner in kept + rest:
                refiner.penalty_factor = factor
            self._each(lambda refiner: refiner.sweep(self._context.preset), kept + rest)
            if len(rest) > 2:
                rest = sorted(rest, key=self._merit)[: (len(rest) + 1) // 2]
        finals = kept + rest if is_brief else self._each(self._improved, kept + rest)
        found = [Candidate(self._merit(each), each.parts, each.multipliers) for each in finals]
        return min(found, key=lambda candidate: candidate.merit)

    def exact_winner(self, starts: list[Array]) -> Candidate:
        """On a graph that was not worth coarsening, each is pressed towards the tolerances."""
        level, goal, context = self._level, self._goal, self._context

        def finished(start: tuple[Array, np.random.Generator]) -> Candidate:
            balancer = Balancer(level, goal, context.preset, start[1])
            balancer.balance(start[0], None)
            if not goal.is_eased:
                balancer.enforce()
            balancer.connect()
            strays = strays_of(level, goal, balancer.parts)
            merit = balancer.score._replace(
                strays=strays.extra * (goal.connected is not None),
                cost=balancer.score.cost + goal.stray_weight * strays.scatter,
            )
            return Candidate(merit, balancer.parts, np.zeros(goal.shares.shape))

        starts = list({parts.tobytes(): parts for parts in starts}.values())
        found: list[Candidate] = []
        for start in zip(starts, context.rng.spawn(len(starts)), strict=True):
            if goal.connected or sum(not each.merit.met for each in found) < MOST_MISSING_STARTS:
                found.append(finished(start))
        return min(found, key=lambda candidate: candidate.merit)

    def _refiner(self, parts: Array) -> Refiner:
        return Refiner(self._level, self._goal, parts, self._context.rng.spawn(1)[0])

    def _each(self, work: Callable[[Refiner], T], refiners: list[Refiner]) -> list[T]:
        if self._level.comm.size > 1:
            return [work(refiner) for refiner in refiners]
        return side_by_side(work, refiners)

    def _improved(self, refiner: Refiner) -> Refiner:
        level, goal, preset = self._level, self._goal, self._context.preset
        refiner.penalty_factor = 1.0
        refiner.improve(preset)
        if self._repartitions and not goal.stray_weight:
            return refiner
        if (parts := strays_of(level, goal, refiner.parts).absorbed()) is None:
            return refiner
        other = Refiner(level, goal, parts, refiner.rng, refiner.multipliers)
        other.improve(preset)
        return (
            other
            if self._outlook(other) < WORTH_OF_CONNECTION * self._outlook(refiner)
            else refiner
        )

    def _merit(self, refiner: Refiner) -> Score:
        return Score((), 0, int(np.count_nonzero(refiner.counts == 0)), 0.0, self._outlook(refiner))

    def _outlook(self, refiner: Refiner) -> float:
        """What the cost is likely to be on the finest level.

        New borders will be smoothed, and those that the parts started with are smooth already.
        """
        level, between_nodes = self._level, NODE_WEIGHT * refiner.node_volume
        goal, for_strays = self._goal, 0.0
        at_stake = 2 * (refiner.volume + between_nodes) + goal.migration_weight + 1e-300
        if price := goal.stray_weight if goal.connected is None else at_stake / goal.nparts:
            for_strays = price * strays_of(level, goal, refiner.parts).scatter
            at_stake += price * goal.nparts
        new_borders: float | Array = refiner.volume
        if self._repartitions:
            cut = level.measure_edges(refiner.local_parts, goal.nparts).cut_edges
            offsets, pins, weights, kinds = level.edges.select(cut[level.counted[cut]])
            old_parts = level.halo.extend(level.vertices.old_parts)[pins]
            low, high = (end.reduceat(old_parts, offsets[:-1]) for end in (np.minimum, np.maximum))
            new_borders = level.comm.allreduce(
                (weights * level.in_volume[kinds])[low == high].sum()
            )
        smoothed = (1 - 1 / self._raggedness) * float(new_borders)
        return (
            refiner.cost() + between_nodes + for_strays + at_stake * refiner.overload() - smoothed
        )


def best_of_all_ranks(comm: Comm, own: Candidate) -> Candidate:
    """The labels and multipliers of the rank with the best merit, on every rank."""
    is_best = True
    for value in (*own.merit.misses, *own.merit[1:]):
        is_best &= bool(comm.allreduce(float(value) if is_best else np.inf, "min") == value)
    is_sender = comm.lowest_rank(is_best) == comm.rank
    parts, multipliers = (comm.allreduce(rows * is_sender) for rows in own[1:])
    return own._replace(parts=parts, multipliers=multipliers)
