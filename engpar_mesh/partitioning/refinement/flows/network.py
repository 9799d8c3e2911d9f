"""A flow network, and Boykov and Kolmogorov's maximum flow on it.

A search tree grows from the source and another from the sink. Where they touch, flow is pushed, and
the nodes that lose their way to the root look for another. The trees outlive a maximum flow, so
after a node is tied to a terminal, the next one costs only what has changed.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.types import F64, F64_2D, I32, I64, U8, U32, U32_2D, Bool
from engpar_mesh.parallel.arrays import Array

#: A node's tree. The other terminal's is `1 - tree`.
SOURCE, SINK, FREE = 0, 1, 2
#: In place of the arc to a parent.
_ROOT, _ORPHAN = -1, -2
#: The entries of `Trees.counters`. The queues are rings, each with a head and a tail.
CLOCK, STEPS, _ACTIVE, _ORPHANS = 0, 1, 2, 4


class Links(NamedTuple):
    """Pairs of opposite arcs, in any order."""

    ends: U32  #: uint32, two nodes a link
    capacities: F64  #: two a link: out of each end


class Network(NamedTuple):
    """Arcs in CSR rows. The terminals are no nodes."""

    offsets: U32
    heads: U32
    twins: U32  #: per arc, the opposite one
    residuals: F64
    supplies: F64  #: per node, the capacity left from the source, or if negative to the sink
    weights: F64_2D  #: by load columns, for the first nodes; the others weigh nothing


class Trees(NamedTuple):
    """The two search trees. At a maximum flow, they are what each terminal reaches."""

    sides: U8
    parents: I32  #: per node, its arc to its parent
    depths: I32
    checked: I32  #: when the depth was last known to be right
    joined: I32  #: when the node came to its side
    is_active: Bool
    queues: U32_2D  #: active nodes, and orphans
    counters: I64
    loads: F64_2D  #: sides by columns


def new_network(links: Links, supplies: Array, weights: Array) -> tuple[Network, Trees]:
    """A network with no flow yet. It takes over `supplies`."""
    n_nodes, n_arcs = len(supplies), len(links.ends)
    ends = np.zeros(n_nodes + 2, np.uint32)
    heads, twins = np.empty((2, n_arcs), np.uint32)
    network = Network(ends[:-1], heads, twins, np.empty(n_arcs), supplies, weights)
    parents, depths, checked, joined = np.zeros((4, n_nodes), np.int32)
    trees = Trees(
        np.full(n_nodes, FREE, np.uint8),
        parents,
        depths,
        checked,
        joined,
        is_active=np.zeros(n_nodes, bool),
        queues=np.empty((2, 1 << n_nodes.bit_length()), np.uint32),
        counters=np.zeros(6, np.int64),
        loads=np.zeros((3, weights.shape[1])),
    )
    _assemble(links, ends, network, trees)
    return network, trees


@kernel
def _assemble(links: Links, ends: U32, network: Network, trees: Trees) -> None:
    for node in links.ends:
        ends[node + 2] += 1
    for place in range(2, len(ends)):
        ends[place] += ends[place - 1]
    for link in range(0, len(links.ends), 2):
        tail, head = links.ends[link], links.ends[link + 1]
        out, back = ends[tail + 1], ends[head + 1]
        ends[tail + 1], ends[head + 1] = out + 1, back + 1
        network.heads[out], network.twins[out] = head, back
        network.heads[back], network.twins[back] = tail, out
        network.residuals[out] = links.capacities[link]
        network.residuals[back] = links.capacities[link + 1]
    for node in range(len(network.weights)):
        for column in range(network.weights.shape[1]):
            trees.loads[FREE, column] += network.weights[node, column]
    for node in range(len(network.supplies)):
        if network.supplies[node]:
            _plant(network, trees, u32(node), i64(network.supplies[node] < 0))


@inlined
def _enqueue(trees: Trees, queue: int, node: int) -> None:
    tail = trees.counters[queue + 1]
    trees.queues[u32(queue == _ORPHANS), u32(tail & (trees.queues.shape[1] - 1))] = node
    trees.counters[queue + 1] = tail + 1


@inlined
def _front(trees: Trees, queue: int) -> int:
    place = u32(trees.counters[queue] & (trees.queues.shape[1] - 1))
    return u32(trees.queues[u32(queue == _ORPHANS), place])


@inlined
def _activate(trees: Trees, node: int) -> None:
    if not trees.is_active[node]:
        trees.is_active[node] = True
        _enqueue(trees, i64(_ACTIVE), node)


@inlined
def _orphan(trees: Trees, node: int) -> None:
    trees.parents[node] = _ORPHAN
    _enqueue(trees, i64(_ORPHANS), node)


@inlined
def _join(network: Network, trees: Trees, node: int, side: int) -> None:
    if node < len(network.weights):
        for column in range(network.weights.shape[1]):
            trees.loads[trees.sides[node], column] -= network.weights[node, column]
            trees.loads[u32(side), column] += network.weights[node, column]
        trees.joined[node] = trees.counters[CLOCK]
    trees.sides[node] = side


@inlined
def _plant(network: Network, trees: Trees, node: int, side: int) -> None:
    if trees.sides[node] != side:
        _join(network, trees, node, side)
        _activate(trees, node)
    trees.parents[node], trees.depths[node], trees.checked[node] = _ROOT, 1, trees.counters[CLOCK]


@inlined
def pierce(network: Network, trees: Trees, node: int, side: int) -> float:
    """Tie a node to a terminal for good. Returns the flow that this alone adds."""
    trees.counters[CLOCK] += 1
    if trees.sides[node] == 1 - side:
        for arc in range(network.offsets[node], network.offsets[node + 1]):
            other = network.heads[arc]
            if trees.sides[other] == 1 - side and trees.parents[other] == network.twins[arc]:
                _orphan(trees, other)
    sign = 1.0 - 2.0 * side
    opposed: float = -sign * network.supplies[node]
    network.supplies[node] = sign * np.inf
    _plant(network, trees, node, side)
    return opposed if opposed > 0.0 else 0.0


@inlined
def _augment(network: Network, trees: Trees, bridge: int) -> float:
    """Push all that fits along the path through this arc, from the source's tree to the sink's."""
    heads, twins, residuals, parents = (
        network.heads,
        network.twins,
        network.residuals,
        trees.parents,
    )
    amount: float = residuals[bridge]
    for side in range(2):
        node = heads[bridge if side == SINK else twins[bridge]]
        while parents[node] != _ROOT:
            up = u32(parents[node])
            left = residuals[up if side == SINK else twins[up]]
            amount, node = left if left < amount else amount, heads[up]
            trees.counters[STEPS] += 2
        left = abs(network.supplies[node])
        amount = left if left < amount else amount
    residuals[bridge] -= amount
    residuals[twins[bridge]] += amount
    for side in range(2):
        node = heads[bridge if side == SINK else twins[bridge]]
        while parents[node] != _ROOT:
            up = u32(parents[node])
            arc = up if side == SINK else twins[up]
            residuals[arc] -= amount
            residuals[twins[arc]] += amount
            if residuals[arc] <= 0.0:
                _orphan(trees, node)
            node = heads[up]
        network.supplies[node] -= amount * (1.0 - 2.0 * side)
        if network.supplies[node] == 0.0:
            _orphan(trees, node)
    trees.counters[CLOCK] += 1
    return amount


@inlined
def _depth(network: Network, trees: Trees, start: int) -> int:
    """How far a node is from its terminal, or 0 if an orphan is in the way."""
    clock, node, steps = trees.counters[CLOCK], start, 0
    while trees.checked[node] != clock and trees.parents[node] >= 0:
        node, steps = network.heads[u32(trees.parents[node])], steps + 1
    trees.counters[STEPS] += steps
    if trees.parents[node] == _ORPHAN:
        return 0
    depth: int = steps + trees.depths[node]
    node = start
    for step in range(steps):
        trees.depths[node], trees.checked[node] = depth - step, clock
        node = network.heads[u32(trees.parents[node])]
    return depth


@inlined
def _adopt(network: Network, trees: Trees, node: int) -> None:
    """Give an orphan the parent nearest to its terminal, or else set it free."""
    heads, twins, residuals = network.heads, network.twins, network.residuals
    side, begin, end = trees.sides[node], network.offsets[node], network.offsets[node + 1]
    best, least = -1, len(trees.sides) + 1
    trees.counters[STEPS] += end - begin
    for place in range(begin, end):
        arc = u32(place)
        if trees.sides[heads[arc]] == side and residuals[arc if side == SINK else twins[arc]] > 0.0:
            depth = _depth(network, trees, heads[arc])
            if 0 < depth < least:
                best, least = i64(arc), depth
    if best >= 0:
        trees.parents[node], trees.depths[node] = best, least + 1
        trees.checked[node] = trees.counters[CLOCK]
        return
    _join(network, trees, node, i64(FREE))
    for place in range(begin, end):
        arc = u32(place)
        other = heads[arc]
        if trees.sides[other] == side:
            if residuals[arc if side == SINK else twins[arc]] > 0.0:
                _activate(trees, other)
            if trees.parents[other] == twins[arc]:
                _orphan(trees, other)


@inlined
def _grow(network: Network, trees: Trees, node: int) -> int:
    """Take in the free neighbours. Returns an arc from the source's tree to the sink's, or -1."""
    side, twins, depths, checked = trees.sides[node], network.twins, trees.depths, trees.checked
    trees.counters[STEPS] += network.offsets[node + 1] - network.offsets[node]
    for place in range(network.offsets[node], network.offsets[node + 1]):
        arc = u32(place)
        other, along = network.heads[arc], twins[arc] if side == SINK else arc
        if network.residuals[along] <= 0.0:
            continue
        if trees.sides[other] == FREE:
            _join(network, trees, other, i64(side))
            _activate(trees, other)
        elif trees.sides[other] != side:
            return i64(along)
        elif checked[other] > checked[node] or depths[other] <= depths[node]:
            continue
        trees.parents[other] = twins[arc]
        depths[other], checked[other] = depths[node] + 1, checked[node]
    return -1


@inlined
def saturate(network: Network, trees: Trees, most_flow: float, last_step: int) -> float:
    """Push flow until no more fits, or until past either limit. Returns what was added."""
    counters, flow = trees.counters, 0.0
    while flow <= most_flow and counters[STEPS] <= last_step:
        if counters[_ORPHANS] < counters[_ORPHANS + 1]:
            node = _front(trees, i64(_ORPHANS))
            counters[_ORPHANS] += 1
            if trees.parents[node] == _ORPHAN:
                _adopt(network, trees, node)
        elif counters[_ACTIVE] < counters[_ACTIVE + 1]:
            node = _front(trees, i64(_ACTIVE))
            bridge = -1 if trees.sides[node] == FREE else _grow(network, trees, node)
            if bridge >= 0:
                flow += _augment(network, trees, u32(bridge))
            else:
                counters[_ACTIVE] += 1
                trees.is_active[node] = False
        else:
            break
    return flow
