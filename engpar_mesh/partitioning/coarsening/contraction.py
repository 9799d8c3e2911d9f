"""Merge each cluster of a rank's vertices into one vertex."""

from itertools import pairwise

import numpy as np

from engpar_mesh.kernels.compiling import i64, kernel, u32, unsigned
from engpar_mesh.kernels.threads import side_by_side
from engpar_mesh.kernels.types import F64_2D, I32, U32, U32_2D
from engpar_mesh.parallel.arrays import Array, distinct, even_starts
from engpar_mesh.partitioning.hypergraph.blocks import block_count
from engpar_mesh.partitioning.hypergraph.edges import (
    Edges,
    Incidence,
    concatenate_edges,
    room_for,
    transpose,
)
from engpar_mesh.partitioning.hypergraph.level import Level, Vertices, sum_by_label


def number_clusters(leaders: Array) -> Array:
    """Cluster numbers from 0, given the vertex that leads each vertex's cluster."""
    is_leader = leaders == np.arange(len(leaders), dtype=leaders.dtype)
    numbers: Array = np.cumsum(is_leader, dtype=np.int32) - 1
    return numbers.take(leaders)


def contract(level: Level, clusters: Array, longest_split: int = 2) -> Level:
    """The level with a vertex per cluster. An edge inside a cluster becomes part of its weight.

    Edges of up to `longest_split` pins are split into pairs, and equal pairs merge. At 2, loads and
    volume are kept exactly. Above, they are kept roughly, in several times fewer pins.
    """
    count, fine = int(clusters.max(initial=-1)) + 1, level.edges.for_kernels()
    of_ghosts = (
        level.ghost_owners.astype(np.int64) << 32 | level.halo.extend(clusters)[level.n_owned :]
    )
    ghosts = distinct(of_ghosts)
    images = np.concatenate([clusters, count + np.searchsorted(ghosts, of_ghosts)], dtype="i4")
    n_local = count + len(ghosts)

    def contract_run(rows: tuple[int, int]) -> tuple[Edges, Array]:
        inner = np.zeros((count, level.n_kinds))
        edges = _mapped(fine.run(slice(*rows)), images, n_local, inner)
        return _split(edges, longest_split, n_local, level.n_kinds, inner), inner

    # Runs of edges are slabs of the mesh. A pair on a seam comes twice, which does no harm.
    runs = pairwise(even_starts(len(fine.weights), block_count(level)).tolist())
    pieces, inners = zip(*side_by_side(contract_run, runs), strict=True)
    vertices = _merge_vertices(level.vertices, clusters, count)
    vertices.weights[:, : level.n_kinds] += sum(inners)
    owners, edges = (ghosts >> 32).astype(np.int32), concatenate_edges(list(pieces))
    return Level.linked(
        level.comm, owners, ghosts.astype(np.int32), vertices, edges, level.in_volume
    )


def _merge_vertices(fine: Vertices, clusters: Array, count: int) -> Vertices:
    clusters = clusters.astype(np.intp)
    old_parts, fixed = np.empty(count, np.int32), np.full(count, -1, np.int32)
    old_parts[clusters] = fine.old_parts
    pinned = np.flatnonzero(fine.fixed >= 0)
    fixed[clusters[pinned]] = fine.fixed[pinned]
    communities = np.empty(count, np.int64)
    communities[clusters] = fine.communities
    sizes = np.bincount(clusters, fine.sizes, count).astype(np.float64, copy=False)
    weights = sum_by_label(clusters, fine.weights, count)
    centres = sum_by_label(clusters, fine.coords, count) / np.bincount(clusters)[:, None]
    return Vertices(weights, sizes, old_parts, fixed, communities, centres)


def _mapped(fine: Edges, images: Array, n_local: int, inner: Array) -> Edges:
    room = room_for(len(fine.weights), int(fine.offsets[-1] - fine.offsets[0]))
    seen = np.full(n_local, -1, np.int32)
    return room.first(_map_pins(fine, unsigned(images), room, inner, seen))


def _split(edges: Edges, longest: int, n_local: int, n_kinds: int, inner: Array) -> Edges:
    degrees = np.diff(edges.offsets)
    most_pairs = len(edges.pins) * (min(longest, int(degrees.max(initial=2))) - 1) // 2
    room = room_for(most_pairs, 2 * most_pairs)
    incidence = transpose(edges, n_local)
    sums, met = np.zeros((n_kinds, n_local)), np.empty((n_kinds, n_local + 1), np.uint32)
    counts = np.zeros(n_kinds, np.uint32)
    count = _pair_up(edges.for_kernels(), incidence, longest, room, inner, sums, met, counts)
    kept = np.flatnonzero(degrees > longest)
    return concatenate_edges([room.first(count), *([edges.select(kept)] if len(kept) else [])])


@kernel
def _map_pins(fine: Edges, images: U32, coarse: Edges, inner: F64_2D, seen: I32) -> int:
    """Fill `coarse` with the edges that still have several pins, and return their number."""
    offsets, pins, count = coarse.offsets, coarse.pins, 0
    for edge in range(len(fine.weights)):
        begin = end = i64(offsets[count])
        for entry in range(fine.offsets[edge], fine.offsets[edge + 1]):
            pin = images[fine.pins[entry]]
            pins[u32(end)] = pin
            end += seen[pin] != edge
            seen[pin] = edge
        if end - begin > 1:
            coarse.weights[count], coarse.kinds[count] = fine.weights[edge], fine.kinds[edge]
            count += 1
            offsets[count] = end
        elif pins[begin] < len(inner):
            inner[pins[begin], fine.kinds[edge]] += fine.weights[edge]
    return count


@kernel
def _pair_up(
    edges: Edges,
    incidence: Incidence,
    longest: int,
    pairs: Edges,
    inner: F64_2D,
    sums: F64_2D,
    met: U32_2D,
    counts: U32,
) -> int:
    """Fill `pairs` with an edge from each owned vertex to each later neighbour, kind by kind."""
    count = 0
    for vertex in range(len(inner)):
        for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
            edge = incidence.edges[place]
            degree = float(edges.offsets[edge + 1] - edges.offsets[edge])
            if degree > longest:
                continue
            # A random split of d pins cuts d (d + 1) / 6 of their pairs. An uncut edge must still
            # add just its own weight to the load.
            weight, kind = edges.weights[edge], edges.kinds[edge]
            per_pair = weight * 6.0 / (degree * (degree + 1.0))
            inner[vertex, kind] -= per_pair * (degree - 2.0) / 3.0
            n_met = i64(counts[kind])
            for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
                pin = edges.pins[entry]
                met[kind, u32(n_met)] = pin
                n_met += sums[kind, pin] == 0.0
                sums[kind, pin] += per_pair + 1e-300
            counts[kind] = n_met
        for kind in range(len(counts)):
            for place in range(counts[kind]):
                pin = met[kind, place]
                if pin > vertex:
                    pairs.pins[2 * count], pairs.pins[2 * count + 1] = vertex, pin
                    pairs.weights[count], pairs.kinds[count] = sums[kind, pin], kind
                    count += 1
                    pairs.offsets[count] = 2 * count
                sums[kind, pin] = 0.0
            counts[kind] = 0
    return count
