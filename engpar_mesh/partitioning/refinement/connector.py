"""The connectivity pass: hand stray pieces to the parts round them, and balance again."""

import numpy as np

from engpar_mesh.partitioning.balancing.strays import Strays
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Score
from engpar_mesh.partitioning.hypergraph.partitioned import PartitionedLevel
from engpar_mesh.partitioning.refinement import fm
from engpar_mesh.partitioning.refinement.gains import NODE_WEIGHT
from engpar_mesh.partitioning.refinement.rebalancer import press, rebalance, unmended

#: The volume that a partition may grow by to lose its stray pieces.
WORTH_OF_CONNECTION = 1.03
#: Balancing may break off new pieces.
ROUNDS = 3
#: Large strays come from the first parts. Levels with more vertices a part than this leave
#: theirs to the final one.
MOST_CHECKED = 200


def connect(state: PartitionedLevel, context: Context) -> None:
    """Lose the strays if the tolerances and the volume allow, or in any case if asked to."""
    goal, must = state.goal, state.goal.connected is not None
    if not (must or state.is_final or state.level.n_global <= MOST_CHECKED * goal.nparts):
        return
    state.strays = (strays := Strays(state)).extra
    if not strays.extra:
        return
    budget = (best := merit(state, strays))._replace(
        node_volume=WORTH_OF_CONNECTION * best.node_volume, cost=WORTH_OF_CONNECTION * best.cost
    )
    # A piece that the boundary could not make up for is there because the balance needs it.
    largest = np.inf if must else state.boundary_share / 2 / goal.nparts
    for _ in range(ROUNDS):
        if (whole := strays.absorbed(largest)) is None:
            return
        before = state.parts.copy(), strays.extra, state.multipliers.copy(), state.steepness
        state.forget()
        state.assign(whole)
        state.remember()
        if must:
            fm.refine(state, context)
        (rebalance if must else press)(state, context)
        state.strays = (strays := Strays(state)).extra
        if not must and (merit(state, strays) > budget or strays.extra >= before[1]):
            state.forget()
            state.assign(before[0])
            state.strays, state.multipliers, state.steepness = before[1:]
            return


def merit(state: PartitionedLevel, strays: Strays | None = None) -> Score:
    """The score with a price on strays. Above the final level, mendable overload has a price."""
    goal, score, cost = state.goal, state.score(), state.cost()
    if goal.connected is not None:
        score = score._replace(strays=(strays or Strays(state)).extra)
    elif goal.stray_weight:
        cost += goal.stray_weight * (strays or Strays(state)).scatter
    if state.is_final:
        return score._replace(cost=cost)
    cost += NODE_WEIGHT * state.node_volume
    at_stake = 2 * cost + goal.migration_weight + goal.stray_weight * goal.nparts + 1e-300
    cost += at_stake * state.overload() / state.boundary_share
    return Score(score.strays, (unmended(state, goal),), score.empty_parts, 0.0, cost)
