"""One attempt at a goal: a multilevel cycle, then whatever the finest level still needs."""

from dataclasses import replace

from engpar_mesh.partitioning.balancing.tolerances import Balancer
from engpar_mesh.partitioning.balancing.tuning import TRADING_ROOMS
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.multilevel import Multilevel


def attempt(finest: Level, goal: Goal, repartitions: bool, context: Context) -> Balancer:
    """Collective. The result holds the labels and their score."""
    balancer = Balancer(finest, goal, context.preset, context.rng)
    for proposal in Multilevel(goal, repartitions, context).cycle(finest):
        balancer.balance(*proposal)
    for room in TRADING_ROOMS if len(goal.columns) > 1 else ():
        if balancer.score.met:
            break
        stuck = replace(finest, vertices=finest.vertices._replace(old_parts=balancer.parts))
        again = Multilevel(goal.tightened(room), True, context.quiet())
        for proposal in again.cycle(stuck, trades=True):
            balancer.balance(*proposal)
    balancer.enforce()
    if not repartitions:
        balancer.connect()
    return balancer
