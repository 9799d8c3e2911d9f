"""Merge each cluster of a rank's vertices into one vertex."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct, scramble
from engpar_mesh.partitioning.compiled import i64, kernel, u32, unsigned
from engpar_mesh.partitioning.edges import Edges
from engpar_mesh.partitioning.level import Level, Vertices, sum_by_label


def number_clusters(leaders: Array) -> Array:
    """Cluster numbers from 0, given the vertex that leads each vertex's cluster."""
    is_leader = leaders == np.arange(len(leaders), dtype=leaders.dtype)
    numbers: Array = np.cumsum(is_leader, dtype=np.int32) - 1
    return numbers.take(leaders)


def contract(level: Level, clusters: Array) -> Level:
    """The level with a vertex per cluster. Any partition of it has the same loads and volume.

    Edges with the same pins merge, and an edge inside a cluster becomes part of its weight.
    """
    comm, count = level.comm, int(clusters.max(initial=-1)) + 1
    starts = comm.starts(count)
    of_ghosts = level.halo.extend(clusters + starts[comm.rank])[level.n_owned :]
    ghost_ids = distinct(of_ghosts)
    images = np.concatenate([clusters, count + np.searchsorted(ghost_ids, of_ghosts)], dtype="i4")
    vertices = _merge_vertices(level.vertices, clusters, count)
    edges = _merge_edges(level.edges, images, count + len(ghost_ids), vertices.weights)
    return Level.numbered(comm, starts, ghost_ids, vertices, edges, level.in_volume)


def _merge_vertices(fine: Vertices, clusters: Array, count: int) -> Vertices:
    clusters = clusters.astype(np.intp)
    homes, fixed = np.empty(count, np.int32), np.full(count, -1, np.int32)
    homes[clusters] = fine.homes
    pinned = np.flatnonzero(fine.fixed >= 0)
    fixed[clusters[pinned]] = fine.fixed[pinned]
    masses = np.bincount(clusters, fine.masses, count).astype(np.float64, copy=False)
    return Vertices(sum_by_label(clusters, fine.weights, count), masses, homes, fixed)


def _merge_edges(fine: Edges, images: Array, n_local: int, weights: Array) -> Edges:
    n_edges = len(fine.weights)
    offsets, pins = np.zeros(n_edges + 1, np.uint32), np.empty(len(fine.pins), np.uint32)
    coarse = Edges(offsets, pins, np.empty(n_edges), np.empty(n_edges, np.uint16))
    table = np.zeros(1 << (n_edges + n_edges // 4).bit_length(), np.uint32)
    codes = (scramble(np.arange(n_local)) >> np.uint64(32)).astype(np.uint32)
    seen = np.full(n_local, -1, np.int32)
    count = _map_edges(fine.for_kernels(), unsigned(images), coarse, weights, table, codes, seen)
    return Edges(
        offsets[: count + 1].view(np.int32),
        pins[: offsets[count]].view(np.int32),
        coarse.weights[:count],
        coarse.kinds[:count],
    )


@kernel
def _map_edges(
    fine: Edges,
    images: Array,
    coarse: Edges,
    inner: Array,
    table: Array,
    codes: Array,
    seen: Array,
) -> int:
    """Fill `coarse`. The hash `table` holds edge numbers plus 1; a hash is a sum of `codes`."""
    offsets, pins = coarse.offsets, coarse.pins
    count, mask = 0, len(table) - 1
    for edge in range(len(fine.weights)):
        begin = end = i64(offsets[count])
        weight, kind = fine.weights[edge], fine.kinds[edge]
        code = i64(kind)
        for entry in range(fine.offsets[edge], fine.offsets[edge + 1]):
            pin = images[fine.pins[entry]]
            is_new = seen[pin] != edge
            seen[pin], pins[u32(end)] = edge, pin
            end += is_new
            code += is_new * i64(codes[pin])
        if end - begin == 1:
            if pins[begin] < len(inner):
                inner[pins[begin], kind] += weight
            continue
        while table[code & mask]:
            twin = u32(table[code & mask] - 1)
            shared = 0
            if offsets[twin + 1] - offsets[twin] == end - begin and coarse.kinds[twin] == kind:
                for entry in range(offsets[twin], offsets[twin + 1]):
                    shared += seen[pins[entry]] == edge
            if shared == end - begin:
                coarse.weights[twin] += weight
                break
            code += 1
        else:
            coarse.weights[count], coarse.kinds[count] = weight, kind
            count += 1
            table[code & mask], offsets[count] = count, end
    return count
