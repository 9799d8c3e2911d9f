"""The refiners that a preset runs on each level."""

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.refinement.flows.pairs import flow_rounds
from engpar_mesh.partitioning.refinement.refiner import Refiner


def refined(
    level: Level, goal: Goal, parts: Array, multipliers: Array | None, context: Context
) -> Refiner:
    """These labels after refinement. Collective."""
    refiner = Refiner(level, goal, parts, context.rng, multipliers)
    refiner.improve(context.preset)
    for _ in flow_rounds(refiner, context.preset, context.rng):
        pass
    return refiner
