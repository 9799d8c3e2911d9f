"""Improving the parts that exist, at a cost for what moves."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.coarsening.band import narrow
from engpar_mesh.partitioning.coarsening.tuning import LOWEST_COST_FOR_A_BAND
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.cycles import solve
from engpar_mesh.partitioning.goal import Score
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.problem import Problem
from engpar_mesh.partitioning.request import Request


def improve(
    request: Request, old_parts: Array, migration_cost: float, even_if_met: bool, context: Context
) -> Array:
    """Better labels than these, or these again, with groups whole and fixed vertices placed."""
    problem = Problem(request, old_parts)
    _, _, old_parts, fixed, *_ = problem.level.vertices
    start = State(problem.level, problem.goal, np.where(fixed >= 0, fixed, old_parts))
    start.goal = replace(problem.goal, migration_weight=migration_cost * (start.volume or 1e-9))
    before, unchanged = start.score(), problem.graph_parts(start.parts)
    if before.met and not before.empty_parts and not even_if_met:
        return unchanged

    def without_migration(parts: Array, score: Score) -> Score:
        moved = float(start.level.comm.allreduce(request.sizes[parts != unchanged].sum()))
        return score._replace(cost=score.cost - problem.goal.migration_weight * moved)

    problem.goal, found = start.goal, None
    if context.preset.widest_band and migration_cost >= LOWEST_COST_FOR_A_BAND:
        found = _solve_in_band(problem.copy(), start, context)
    parts, score = found or solve(problem.copy(), True, context)
    # The margin keeps rounding from passing off a higher volume as a lower one.
    if not score < before._replace(cost=before.cost * (1 - 1e-10)):
        return unchanged
    score = without_migration(parts, score)
    if migration_cost and score.cost < start.volume / 2:
        # So poor a start overprices moving, which would leave the parts in many pieces.
        weight = migration_cost * max(score.cost, 1e-9)
        problem.goal = replace(problem.goal, migration_weight=weight)
        others, rival = solve(problem, True, context)
        if without_migration(others, rival) < score:
            return others
    return parts


def _solve_in_band(problem: Problem, start: State, context: Context) -> tuple[Array, Score] | None:
    band = narrow(start, context.preset.widest_band)
    if band is None:
        return None
    problem.adopt(*band)
    parts, score = solve(problem, True, context)
    return (parts, score) if score.met else None
