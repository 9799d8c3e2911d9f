"""The whole search for a problem: as many attempts and cycles as the preset asks for."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing.relabel import kept_in_place
from engpar_mesh.partitioning.balancing.tuning import MOST_MISSING_ATTEMPTS
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.multilevel import Multilevel
from engpar_mesh.partitioning.presets import preset_for
from engpar_mesh.partitioning.problem import Problem
from engpar_mesh.partitioning.refinement.rounds import refined
from engpar_mesh.partitioning.solving import Solution, attempt, combined


def solve(problem: Problem, repartitions: bool, context: Context) -> tuple[Array, Score]:
    """A label per owned vertex of the graph, and their score. Collective."""
    problem.arrange(context.rng)
    level, goal = problem.level, problem.goal
    found = _search(level, goal, repartitions, context)
    parts = kept_in_place(level, found.parts, goal) if repartitions else found.parts
    return problem.graph_parts(parts), found.score


def fresh_volume(problem: Problem, context: Context) -> float:
    """About what a partition from nothing would have, from one fast cycle. Collective."""
    problem.arrange(context.rng)
    vertices = problem.level.vertices
    level = problem.level.with_vertices(
        vertices._replace(old_parts=np.full_like(vertices.old_parts, -1))
    )
    goal = replace(problem.goal, migration_weight=0.0, stray_weight=0.0, connected=None)
    fast = replace(context.quiet(), preset=preset_for("fast", 0))
    return refined(level, goal, *Multilevel(goal, False, fast).cycle(level)[0], fast).volume


def _search(level: Level, goal: Goal, repartitions: bool, context: Context) -> Solution:
    """The best of the attempts is refined again with the borders of each next best."""
    attempts, count = context.preset.attempts, context.preset.attempts + context.preset.v_cycles
    # Flows cost several times the rest, so only the last cycles have them.
    plain = replace(context, preset=context.preset._replace(flow_rounds=0))
    steps = [
        (context if count - number <= context.preset.flow_cycles else plain).step(number, count)
        for number in range(count)
    ]
    found: list[Solution] = []
    for step in steps[:attempts]:
        found.append(attempt(level, goal, repartitions, step))
        if sum(not each.score.met for each in found) == MOST_MISSING_ATTEMPTS:
            break
    best, *others = sorted(found, key=lambda each: each.score)
    for step in steps[attempts:] if best.score.met else ():
        other = others.pop(0) if others else best
        again = combined(level, goal, best.parts, other.parts, step)
        best = min(best, again, key=lambda each: each.score)
    return best
