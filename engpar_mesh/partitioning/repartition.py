"""Improving the parts that exist, at a cost for what moves."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing.tuning import (
    DECAY_POWER,
    HIGHEST_UNCHECKED_COST,
    STRAY_PRICE,
)
from engpar_mesh.partitioning.coarsening.band import narrow
from engpar_mesh.partitioning.coarsening.tuning import LOWEST_COST_FOR_A_BAND
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.cycles import fresh_volume, solve
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.problem import Problem
from engpar_mesh.partitioning.request import Request
from engpar_mesh.partitioning.solving import judged


def improve(
    request: Request, old_parts: Array, migration_cost: float, even_if_met: bool, context: Context
) -> Array:
    """Better labels than these, or these again, with groups whole and fixed vertices placed."""
    problem, start = starting_from(request, old_parts)
    start.goal = _priced(problem.goal, migration_cost, start.volume)
    before, unchanged = judged(start).score, problem.graph_parts(start.parts)
    if before.met and not (before.strays or before.empty_parts or even_if_met):
        return unchanged

    def without_migration(parts: Array, score: Score) -> Score:
        moved = float(start.level.comm.allreduce(request.sizes[parts != unchanged].sum()))
        return score._replace(cost=score.cost - problem.goal.migration_weight * moved)

    problem.goal, found = start.goal, None
    # A band lumps each part's core, which would hide its pieces.
    if migration_cost >= LOWEST_COST_FOR_A_BAND and request.connected is None:
        found = _solve_in_band(problem.copy(), start, context)
    if found is None and migration_cost > HIGHEST_UNCHECKED_COST and start.volume:
        # Priced by its own volume, a worse start would be dearer to mend, and decay further.
        soundness = min(fresh_volume(problem.copy(), context) / start.volume, 1.0)
        fairer = migration_cost * soundness**DECAY_POWER
        problem.goal = _priced(problem.goal, max(fairer, HIGHEST_UNCHECKED_COST), start.volume)
    parts, score = found or solve(problem.copy(), True, context)
    # The margin keeps rounding from passing off a higher volume as a lower one.
    if not score < before._replace(cost=before.cost * (1 - 1e-10)):
        return unchanged
    score = without_migration(parts, score)
    if migration_cost and score.cost < start.volume / 2:
        # So poor a start overprices moving, which would leave the parts in many pieces.
        problem.goal = _priced(problem.goal, migration_cost, score.cost)
        others, rival = solve(problem, True, context)
        if without_migration(others, rival) < score:
            return others
    return parts


def starting_from(request: Request, parts: Array) -> tuple[Problem, State]:
    """The problem, and these labels on its level, with groups whole and fixed vertices placed."""
    problem = Problem(request, parts)
    _, _, old_parts, fixed, *_ = problem.level.vertices
    return problem, State(problem.level, problem.goal, np.where(fixed >= 0, fixed, old_parts))


def _priced(goal: Goal, migration_cost: float, volume: float) -> Goal:
    volume = max(volume, 1e-9)
    stray_weight = STRAY_PRICE * volume / goal.nparts
    return replace(goal, migration_weight=migration_cost * volume, stray_weight=stray_weight)


def _solve_in_band(problem: Problem, start: State, context: Context) -> tuple[Array, Score] | None:
    band = narrow(start, context.preset.widest_band) if context.preset.widest_band else None
    if band is None:
        return None
    problem.adopt(*band)
    # Little has to move, so further starts and sweeps would mostly polish what stays.
    brief = replace(context, preset=context.preset._replace(starts=1, sweeps=1))
    parts, score = solve(problem, True, brief)
    return (parts, score) if score.met else None
