"""Coarsen on the ranks, solve the coarsest level, and refine on the way back up."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.coarsening.hierarchy import (
    Projection,
    coarsen,
    coarsest_size,
    raggedness,
)
from engpar_mesh.partitioning.contest import Contest, best_of_all_ranks
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.initial.boxes import boxes_if_better
from engpar_mesh.partitioning.initial.exhaustive import best_labelling
from engpar_mesh.partitioning.initial.starts import Starts, near_enough, tries_for
from engpar_mesh.partitioning.initial.tuning import MOST_PINS_FOR_DIRECT
from engpar_mesh.partitioning.placement.redistribution import replicate
from engpar_mesh.partitioning.recursion import needs_groups, split_in_groups
from engpar_mesh.partitioning.refinement.rounds import refined


class Proposal(NamedTuple):
    """Labels for a level, not yet refined on it, and the multipliers to refine them with."""

    parts: Array
    multipliers: Array | None


@dataclass
class Multilevel:
    """One run. With `repartitions` it improves the parts that the level's vertices are in."""

    goal: Goal
    repartitions: bool
    context: Context
    #: In a run for the coarsest level of another, how many of the graph's vertices one stands for.
    coarseness: float | None = None

    def cycle(self, finest: Level, trades: bool = False) -> list[Proposal]:
        """One or two proposals. With `trades`, starts from `Starts.traded`. Collective."""
        levels, projections = self._coarsen(finest)
        self.context.progress("first parts", 0.3)
        coarsest, first = levels[-1], self._solve_coarsest(levels[-1], finest, trades)
        found = self._uncoarsen(levels, projections, first)
        if self.repartitions or self.coarseness is not None:
            return [found]
        boxes = boxes_if_better((finest, coarsest), (found.parts, first.parts), self.goal)
        return [found] if boxes is None else [Proposal(boxes, None), found]

    def v_cycle(self, finest: Level, parts: Array, other: Array) -> Proposal:
        """Refine `parts` on new levels, whose clusters cross no border of it or of `other`."""
        communities = parts + other.astype(np.int64) * self.goal.nparts
        vertices = finest.vertices._replace(communities=communities)
        levels, projections = self._coarsen(finest.with_vertices(vertices))
        coarse = (levels[-1].vertices.communities % self.goal.nparts).astype(np.int32)
        refiner = refined(levels[-1], self.goal, coarse, None, self.context)
        return self._uncoarsen(levels, projections, Proposal(refiner.parts, refiner.multipliers))

    def _coarsen(self, finest: Level) -> tuple[list[Level], list[Projection]]:
        wanted = coarsest_size(finest.n_global * (self.coarseness or 1), self.goal.nparts)
        return coarsen(finest, wanted, not self.repartitions, self.context)

    def _uncoarsen(
        self, levels: list[Level], projections: list[Projection], first: Proposal
    ) -> Proposal:
        (parts, multipliers), coarsest = first, levels[-1]
        while len(levels) > 1:
            level = levels.pop()
            self.context.progress("refining", 0.9 - 0.5 * len(levels) / (len(levels) + 1))
            if level is not coarsest:
                refiner = refined(level, self.goal, parts, multipliers, self.context)
                parts, multipliers = refiner.parts, refiner.multipliers
            parts = projections.pop()(parts)
        return Proposal(parts, multipliers)

    def _solve_coarsest(self, level: Level, finest: Level, trades: bool) -> Proposal:
        coarseness = (self.coarseness or 1) * finest.n_global / level.n_global
        if needs_groups(self.goal):
            return self._solve_in_groups(level, coarseness, trades)
        comm, (whole, mine) = level.comm, replicate(level)
        context = replace(self.context, rng=own_rng(comm, self.context.rng))
        # Trying every labelling takes no account of pieces.
        is_plain = level is finest and self.goal.connected is None
        if is_plain and (best := best_labelling(whole, self.goal)) is not None:
            return Proposal(best[mine], None)
        starts = Starts(whole, self.goal, context.rng)
        tries = tries_for(context.preset.starts, self.goal.nparts)
        near, fresh = starts.for_rank(comm, tries, self.repartitions, trades)
        # The run that this one serves will refine the labels on this very level.
        is_brief = self.coarseness is not None and level is finest
        if is_brief and len(near + fresh) * comm.size == 1:
            return Proposal((near + fresh)[0], None)
        contest = Contest(whole, self.goal, self.repartitions, raggedness(coarseness), context)
        if level is finest and not is_brief:
            own = contest.exact_winner(near + fresh)
        else:
            own = contest.winner(near, fresh, is_brief)
        _, parts, multipliers = best_of_all_ranks(comm, own)
        return Proposal(parts[mine], multipliers)

    def _solve_in_groups(self, level: Level, coarseness: float, trades: bool) -> Proposal:
        def solve(level: Level, goal: Goal, context: Context, refines: bool) -> Array:
            (found,) = Multilevel(goal, self.repartitions, context, coarseness).cycle(level, trades)
            return refined(level, goal, *found, context).parts if refines else found.parts

        context = self.context.quiet()
        starts = [split_in_groups(level, self.goal, self.repartitions, context, solve)]
        if self.repartitions and not trades and (old := near_enough(level, self.goal)) is not None:
            starts.append(old)
        contest = Contest(level, self.goal, self.repartitions, raggedness(coarseness), context)
        return Proposal(*contest.winner(starts, [], self.coarseness is not None)[1:])


def direct_start(finest: Level, goal: Goal, to_beat: Score, context: Context) -> Array | None:
    """A start on a small graph itself that has a lower cost, if there is one. Collective.

    Clusters can hide a narrow neck, and with it a cut that is far shorter than the others.
    """
    is_coarsened = finest.n_global > coarsest_size(finest.n_global, goal.nparts)
    n_pins = finest.comm.total(np.diff(finest.edges.offsets)[finest.counted].sum())
    if (
        not is_coarsened
        or needs_groups(goal)
        or max(n_pins, finest.n_global) > MOST_PINS_FOR_DIRECT
    ):
        return None
    whole, mine = replicate(finest)
    _, starts = Starts(whole, goal, context.rng).for_rank(
        whole.comm, context.preset.starts // 2, False, False
    )
    best = min((State(whole, goal, parts) for parts in starts), key=State.cost)
    return best.parts[mine] if best.cost() < to_beat.cost else None
