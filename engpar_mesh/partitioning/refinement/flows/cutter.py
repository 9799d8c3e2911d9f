"""A minimum cut whose sides both fit, by piercing as in Hamann and Strasser's FlowCutter.

The weighted nodes come in order from deep on the source's side to deep on the sink's. While one
terminal reaches too much, the other takes over its own side's nodes, the deepest first. So the
corridor narrows towards the cut that there is, and only as far as balance needs.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.types import F64_2D, Bool
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.refinement.flows.network import (
    CLOCK,
    FREE,
    SINK,
    SOURCE,
    STEPS,
    Links,
    Network,
    Trees,
    new_network,
    pierce,
    saturate,
)

#: A search for a cut gives up after so many steps an arc, or in all: about half a second.
STEPS_PER_ARC, MOST_STEPS = 200, 60_000_000


class Corridor(NamedTuple):
    """A network round a cut that is to be improved."""

    links: Links
    supplies: Array
    weights: Array  #: by load columns, for the first nodes
    border: int  #: the weighted nodes before this one are now on the source's side
    capacity: float  #: of that cut


def balanced_cut(corridor: Corridor, slack: Array, units: Array) -> tuple[Array, float] | None:
    """Whether each weighted node goes to the sink, and the cut's capacity; None if that would rise.

    Each side may gain its row of `slack`. Of equal cuts, the one that leaves more of it is taken,
    counted in that side's `units`.
    """
    links, supplies, weights, border, capacity = corridor
    network, trees = new_network(links, supplies, weights)
    rooms = slack + np.array([weights[:border].sum(axis=0), weights[border:].sum(axis=0)])
    rooms += 1e-12 * units
    to_sink = np.empty(len(weights), bool)
    steps = min(STEPS_PER_ARC * (len(links.ends) + len(supplies)), MOST_STEPS)
    flow = _cut(network, trees, rooms, units, border, capacity * (1 + 1e-12), steps, to_sink)
    return None if flow < 0 else (to_sink, flow)


@inlined
def _excess(loads: Array, rooms: Array, units: Array, side: int, free_share: float) -> float:
    """How far a side is over its room in the worst column, with a share of the free nodes."""
    worst = -np.inf
    for column in range(rooms.shape[1]):
        load = loads[side, column] + free_share * loads[FREE, column]
        excess = (load - rooms[side, column]) / units[side, column]
        worst = excess if excess > worst else worst
    return worst


@kernel
def _cut(
    network: Network,
    trees: Trees,
    rooms: F64_2D,
    units: F64_2D,
    border: int,
    most_flow: float,
    last_step: int,
    to_sink: Bool,
) -> float:
    """Fill `to_sink` and return the flow, or -1."""
    count, sides, loads = len(to_sink), trees.sides, trees.loads
    # How many nodes each terminal has gone through, from its own end: in all, and for free ones.
    tied_source = tied_sink = seen_source = seen_sink = i64(0)
    flow, best, best_time, best_taker = 0.0, 0.0, i64(-1), i64(SOURCE)
    while True:
        flow += saturate(network, trees, most_flow - flow, last_step)
        if flow > most_flow or trees.counters[STEPS] > last_step:
            break
        over_source = _excess(loads, rooms, units, i64(SOURCE), 0.0)
        over_sink = _excess(loads, rooms, units, i64(SINK), 0.0)
        side, over = i64(over_source > over_sink), max(over_source, over_sink)
        if over > 0.0:
            node = tied_source if side == SOURCE else count - 1 - tied_sink
            if best_time >= 0 or (node < border) != (side == SOURCE):
                break
            tied_source += side == SOURCE
            tied_sink += side == SINK
            seen_source, seen_sink = tied_source, tied_sink
            if abs(network.supplies[node]) == np.inf:
                continue
        else:
            # Either side can have the free nodes at no cost, or any that it can reach from one.
            for taker in range(2):
                excess = max(over, _excess(loads, rooms, units, taker, 1.0))
                if excess <= best:
                    best, best_time, best_taker = excess, trees.counters[CLOCK], taker
            if best_time >= 0 and best <= over:
                break
            seen = seen_source if side == SOURCE else seen_sink
            trees.counters[STEPS] -= seen
            while seen < count and sides[seen if side == SOURCE else count - 1 - seen] != FREE:
                seen += 1
            trees.counters[STEPS] += seen
            if seen == count:
                break
            node = seen if side == SOURCE else count - 1 - seen
            seen_source, seen_sink = (seen, seen_sink) if side == SOURCE else (seen_source, seen)
        flow += pierce(network, trees, u32(node), side)
    for node in range(count):
        is_free = sides[node] == FREE or trees.joined[node] > best_time
        to_sink[node] = (best_taker if is_free else sides[node]) == SINK
    return flow if best_time >= 0 else -1.0
