"""Pass the last overload along chains of full parts, to wherever there is room.

Multipliers learn of distant room only slowly. Here each part is told how far off it is.
"""

from collections.abc import Iterator

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing import tuning
from engpar_mesh.partitioning.hypergraph.borders import borders
from engpar_mesh.partitioning.presets import Preset
from engpar_mesh.partitioning.refinement.refiner import Refiner


def pass_along(refiner: Refiner, preset: Preset) -> Iterator[None]:
    """Relieve the first criterion that is missed, pausing after each border. Collective."""
    level, goal = refiner.level, refiner.goal
    criterion = int(np.flatnonzero(refiner.score().misses)[0])
    columns, least, in_vain = list(goal.criteria[criterion]), np.inf, 0
    if columns[0] < level.n_kinds:  # a cut edge is on both sides, so it cannot be handed on
        return
    first, second, _ = borders(level, refiner.local_parts, goal.nparts)
    totals = goal.even_loads(refiner.loads).sum(axis=0)
    grains, capacities = totals / level.n_global, goal.capacities(totals)
    for _ in range(tuning.MOST_LINKS):
        rooms = ((capacities - refiner.loads) / grains)[:, columns]
        overload = np.maximum(-rooms, 0.0).sum()
        least, in_vain = (overload, 0) if overload < least else (least, in_vain + 1)
        if not overload or in_vain > tuning.MOST_LINKS_IN_VAIN:
            return
        heights = np.zeros_like(refiner.loads)
        for column, room in zip(columns, rooms.T, strict=True):
            hops = _hops(refiner, first, second, room >= 1)
            heights[:, column] = tuning.CHAIN_SLOPE * grains[column] * hops
        for _ in range(min(level.comm.size, 2)):
            refiner.run_downhill(preset, heights, columns, tuning.CHAIN_URGENCY)
        yield


def _hops(refiner: Refiner, first: Array, second: Array, has_room: Array) -> Array:
    """Per part, the borders between it and the nearest part with room."""
    hops = np.where(has_room, 0, tuning.LONGEST_CHAIN)
    for _ in range(tuning.LONGEST_CHAIN):
        nearer = hops.copy()
        np.minimum.at(nearer, first, hops[second] + 1)
        nearer = refiner.level.comm.allreduce(nearer, "min")
        if (nearer == hops).all():
            break
        hops = nearer
    return hops
