"""Many parts, or nodes: split the level into groups of parts, and then each group on its own.

So no level that every rank holds grows with the number of parts.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.bfs import nearest_labels
from engpar_mesh.partitioning.hypergraph.level import Level, sum_by_label
from engpar_mesh.partitioning.initial import tuning
from engpar_mesh.partitioning.initial.grouping import group_parts
from engpar_mesh.partitioning.initial.starts import fill_empty_parts
from engpar_mesh.partitioning.placement.subproblems import solve_subgraphs

#: Labels for a level, and whether they are to be refined on it.
Solver = Callable[[Level, Goal, Context, bool], Array]


def needs_groups(goal: Goal) -> bool:
    """Whether these parts are made by `split_in_groups`."""
    return goal.node_size is not None or goal.nparts > tuning.MOST_PARTS_AT_ONCE


def split_in_groups(
    level: Level, goal: Goal, repartitions: bool, context: Context, solve: Solver
) -> Array:
    """A part per owned vertex. Collective."""
    group_of = group_parts(level, goal)
    n_groups = int(group_of.max()) + 1
    shares = sum_by_label(group_of, goal.shares, n_groups)
    # Whole loads can leave far less room than the tolerances say.
    totals = goal.even_loads(level.comm.allreduce(level.vertices.weights.sum(axis=0))[None]).sum(
        axis=0
    )
    capacities, whole = goal.capacities(totals), list(goal.whole_columns)
    tolerances = goal.tolerances.copy()
    tolerances[whole] = np.clip((capacities.sum(axis=0) / totals)[whole], 1.0, tolerances[whole])
    of_groups = replace(
        goal,
        shares=shares,
        tolerances=tolerances,
        node_size=None,
        connected=None,
    ).tightened(tuning.GROUP_ROOM)
    groups = solve(_renamed(level, group_of), of_groups, context, True)
    # The groups share the tries that one level would get.
    tries = (
        context.preset.starts * tuning.TRIED_VERTICES // max(level.n_global, tuning.TRIED_VERTICES)
    )
    preset, seed = context.preset._replace(starts=max(tries, 1)), int(context.rng.integers(2**63))

    def split(group: int, subgraph: Level) -> Array:
        members = np.flatnonzero(group_of == group)
        if len(members) == 1:
            return np.full(subgraph.n_owned, members[0])
        names = np.full(goal.nparts, -1, np.int32)
        names[members] = np.arange(len(members))
        subgraph, own_goal = _subproblem(_renamed(subgraph, names), goal, members, repartitions)
        own_goal = _within(subgraph, own_goal, goal.shares[members].sum(axis=0) * totals)
        own = replace(context, preset=preset, rng=np.random.default_rng([seed, group]))
        return members.take(solve(subgraph, own_goal, own, False))

    parts = solve_subgraphs(level, groups, n_groups, split).astype(np.int32)
    return fill_empty_parts(level, parts, goal.nparts)


def _within(subgraph: Level, goal: Goal, even: Array) -> Goal:
    """A group with more than its even load of a weight has that much less room for its parts."""
    held = subgraph.comm.allreduce(subgraph.vertices.weights.sum(axis=0))
    tolerances, first = goal.tolerances.copy(), subgraph.n_kinds
    left = tolerances[first:] / np.maximum(held / even, 0.5)[first:]
    tolerances[first:] = np.maximum(left, goal.tightened(tuning.GROUP_ROOM).tolerances[first:])
    return replace(goal, tolerances=tolerances)


def _renamed(level: Level, names: Array) -> Level:
    """The level with other names for the old and the fixed parts; -1 stays."""
    names, vertices = np.r_[names, -1].astype(np.int32), level.vertices
    return level.with_vertices(
        vertices._replace(old_parts=names[vertices.old_parts], fixed=names[vertices.fixed])
    )


def _subproblem(
    subgraph: Level, goal: Goal, members: Array, repartitions: bool
) -> tuple[Level, Goal]:
    vertices, shares = subgraph.vertices, goal.shares[members]
    size = float(subgraph.comm.allreduce(vertices.sizes.sum())) or 1.0
    vertices = vertices._replace(sizes=vertices.sizes / size)
    if repartitions:
        # What came from another group has moved already, and starts in the nearest part.
        old_parts = np.maximum(nearest_labels(subgraph, vertices.old_parts), 0)
        vertices = vertices._replace(
            sizes=vertices.sizes * (vertices.old_parts >= 0), old_parts=old_parts
        )
    own = replace(
        goal,
        shares=shares / shares.sum(axis=0),
        migration_weight=goal.migration_weight * size,
        node_size=goal.node_size if len(members) > (goal.node_size or 0) else None,
        connected=None,
    )
    return subgraph.with_vertices(vertices), own
