"""The whole search for a problem: as many attempts and cycles as the preset asks for."""

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing.relabel import kept_in_place
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Score
from engpar_mesh.partitioning.problem import Problem
from engpar_mesh.partitioning.solving import attempt


def solve(problem: Problem, repartitions: bool, context: Context) -> tuple[Array, Score]:
    """A label per owned vertex of the graph, and their score. Collective."""
    problem.arrange(context.rng)
    level, goal = problem.level, problem.goal
    found = attempt(level, goal, repartitions, context)
    parts = kept_in_place(level, found.parts, goal) if repartitions else found.parts
    return problem.graph_parts(parts), found.score
