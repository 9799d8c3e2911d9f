"""The vertices near the border between two parts, as a flow network.

A cut of the network costs what the volume and the migration would, apart from a constant. The rest
of one part is the source, and the rest of the other the sink. Other parts' pins do not matter.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.types import F64, I32, U32
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import LONGEST_FOLLOWED, Edges, Incidence
from engpar_mesh.partitioning.refinement.flows.cutter import Corridor
from engpar_mesh.partitioning.refinement.flows.network import Links

#: In place of a node: a vertex that is in no corridor, and one that may not be.
OUTSIDE, LOCKED = -1, -2


class Terrain(NamedTuple):
    """What corridors are laid out on. Those of different parts can be made at the same time."""

    edges: Edges
    incidence: Incidence
    in_volume: F64
    parts: I32  #: per local vertex
    nodes: I32  #: per local vertex, its node in a corridor


def grow(terrain: Terrain, seeds: Array, most: int, most_pins: int) -> tuple[Array, int]:
    """Up to `most` vertices of the seeds' part, nearest first, and the pins of their edges."""
    found = np.empty(most, np.uint32)
    count, n_pins = _grow(terrain, seeds, found, most_pins)
    return found[:count].view(np.int32), n_pins


def corridor(
    terrain: Terrain,
    pair: tuple[int, int],
    vertices: Array,
    border: int,
    n_pins: int,
    pulls: Array,
    weights: Array,
) -> Corridor:
    """The network of the vertices, of which those before `border` are in the pair's first part.

    `pulls` has what each gains by being in the first part and not the second, edges apart.
    """
    terrain.nodes[vertices] = np.arange(len(vertices))
    links = Links(np.empty(2 * n_pins, np.uint32), np.empty(2 * n_pins))
    supplies = np.empty(len(vertices) + n_pins)
    supplies[: len(vertices)] = pulls
    members = np.empty(LONGEST_FOLLOWED, np.uint32)
    n_ends, n_nodes, capacity = _connect(terrain, *pair, vertices, border, links, supplies, members)
    terrain.nodes[vertices] = OUTSIDE
    links = Links(links.ends[:n_ends], links.capacities[:n_ends])
    return Corridor(links, supplies[:n_nodes], weights, border, capacity)


@kernel
def _grow(terrain: Terrain, seeds: U32, found: U32, most_pins: int) -> tuple[int, int]:
    edges, incidence, _, parts, nodes = terrain
    count = n_pins = 0
    for seed in seeds:
        if count < len(found) and nodes[seed] == OUTSIDE:
            found[count], nodes[seed] = seed, 0
            count += 1
    done = 0
    while done < count and n_pins < most_pins:
        vertex = found[done]
        done += 1
        for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
            edge = incidence.edges[place]
            n_pins += edges.offsets[edge + 1] - edges.offsets[edge]
            for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
                pin = edges.pins[entry]
                if parts[pin] == parts[vertex] and nodes[pin] == OUTSIDE and count < len(found):
                    found[count], nodes[pin] = pin, 0
                    count += 1
    for place in range(done, count):
        nodes[found[place]] = OUTSIDE
    return done, n_pins


@inlined
def _link(links: Links, n_ends: int, tail: int, head: int, out: float, back: float) -> int:
    links.ends[n_ends], links.ends[n_ends + 1] = tail, head
    links.capacities[n_ends], links.capacities[n_ends + 1] = out, back
    return n_ends + 2


@kernel
def _connect(
    terrain: Terrain,
    first: int,
    second: int,
    vertices: I32,
    border: int,
    links: Links,
    supplies: F64,
    members: U32,
) -> tuple[int, int, float]:
    """Returns the links' ends and the nodes that were made, and what the present cut costs."""
    edges, incidence, in_volume, parts, nodes = terrain
    n_ends, n_nodes, capacity = i64(0), len(vertices), 0.0
    for node in range(len(vertices)):
        vertex = vertices[node]
        for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
            edge = incidence.edges[place]
            count = in_first = 0
            has_source = has_sink = False
            for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
                pin = edges.pins[entry]
                if parts[pin] != first and parts[pin] != second:
                    continue
                if nodes[pin] < 0:
                    has_source |= parts[pin] == first
                    has_sink |= parts[pin] == second
                elif nodes[pin] < node:  # that node has added the edge
                    count = 0
                    break
                else:
                    members[count] = nodes[pin]
                    count += 1
                    in_first += nodes[pin] < border
            weight = edges.weights[edge] * in_volume[edges.kinds[edge]]
            degree, sign = count + has_source + has_sink, 1.0 * has_source - 1.0 * has_sink
            if count == 0 or degree < 2 or (has_source and has_sink) or weight <= 0.0:
                continue
            if degree <= 3:  # any cut of so few pins cuts the same number of their pairs
                share = weight / (degree - 1)
                capacity += share * in_first * (count - in_first)
                for one in range(count):
                    supplies[members[one]] += sign * share
                    for other in range(one):
                        n_ends = _link(links, n_ends, members[one], members[other], share, share)
                continue
            # Lawler's pair of nodes: flow enters at one and leaves by the other. Either may be
            # merged with a terminal.
            capacity += weight * (0 < in_first + has_source < degree)
            for leaves in range(2):
                if has_sink if leaves else has_source:
                    continue
                out, back = weight * (1 - leaves), weight * leaves
                for one in range(count):
                    n_ends = _link(links, n_ends, members[one], u32(n_nodes), out, back)
                supplies[n_nodes] = sign * weight
                n_nodes += 1
            if not sign:
                n_ends = _link(links, n_ends, u32(n_nodes - 2), u32(n_nodes - 1), weight, 0.0)
    for node in range(len(vertices)):
        if (supplies[node] < 0.0) == (node < border):
            capacity += abs(supplies[node])
    return n_ends, n_nodes, capacity
