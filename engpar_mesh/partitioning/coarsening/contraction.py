"""Merge each cluster of a rank's vertices into one vertex."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.threads import even_runs, parallel_map
from engpar_mesh.kernels.types import F64_2D, I32, I64, U32
from engpar_mesh.parallel.arrays import Array, distinct, offsets_of
from engpar_mesh.partitioning.hypergraph.columns import constant, is_constant, picked, row, stored
from engpar_mesh.partitioning.hypergraph.edges import (
    LONGEST_FOLLOWED,
    NO_EDGES,
    Arcs,
    Edges,
    Topology,
)
from engpar_mesh.partitioning.hypergraph.level import Level, Vertices


class _Members(NamedTuple):
    """The vertices of each cluster, as CSR rows."""

    offsets: U32
    vertices: U32


class _Images(NamedTuple):
    """The fine level in the coarse level's numbers."""

    of_vertices: U32
    pins: U32  #: each hyperedge's distinct pins, from its old offset on
    degrees: U32  #: how many it has; 0 if it stays a hyperedge


def contract(level: Level, leaders: Array, longest_split: int = 2) -> tuple[Level, Array]:
    """The level with a vertex per cluster, and each owned vertex's cluster. Collective.

    A vertex's leader is in its block. An edge inside a cluster becomes part of its weight. Edges of
    up to `longest_split` pins are split into pairs, and equal pairs merge. At 2, loads and volume
    are kept exactly. Above, they are kept roughly, in several times fewer pins.
    """
    images = np.empty(level.n_local, np.int32)
    members = _number(level, leaders, images)
    clusters, count = images[: level.n_owned], len(members.offsets) - 1
    of_ghosts = level.ghost_owners.astype(np.int64) << 32 | level.halo.of_ghosts(clusters)
    ghosts = distinct(of_ghosts)
    images[level.n_owned :] = count + np.searchsorted(ghosts, of_ghosts)
    vertices = _merge_vertices(level.vertices, members, clusters)
    mapped, edges = _map_hyperedges(level, images, count + len(ghosts), longest_split)
    inner = np.zeros((count, level.kinds.n_loads))
    arcs = _merge_arcs(level, members, mapped, count + len(ghosts), inner)
    if inner.size:
        vertices.weights[:, : inner.shape[1]] += inner
    owners_and_rows = (ghosts >> 32).astype(np.int32), ghosts.astype(np.int32)
    return Level(level.comm, owners_and_rows, vertices, edges, level.kinds, arcs), clusters


def _number(level: Level, leaders: Array, clusters: Array) -> _Members:
    """Fill in `clusters`, and return their members."""
    runs, fine, blocks = level.block_runs(), level.blocks, np.zeros_like(level.blocks)
    parallel_map(lambda run: _count_leaders(leaders, fine, *run, blocks), runs)
    blocks = np.cumsum(blocks)
    members = _Members(np.zeros(blocks[-1] + 1, np.int32), np.empty(len(leaders), np.int32))
    parallel_map(lambda run: _list_members(leaders, fine, blocks, *run, clusters, members), runs)
    return members


def _merge_vertices(fine: Vertices, members: _Members, clusters: Array) -> Vertices:
    def summed(column: Array) -> Array:
        sums = np.zeros((len(members.offsets) - 1, column.shape[1]))
        if sums.size:
            _add_rows(stored(column), members, column is fine.coords, sums)
        return sums

    weights, sizes, centres = parallel_map(summed, [fine.weights, fine.sizes[:, None], fine.coords])
    firsts = members.vertices.take(members.offsets[:-1])
    old_parts, fixed, communities = (picked(column, firsts) for column in fine[2:5])
    if not is_constant(fixed):
        fixed[clusters[fine.fixed >= 0]] = fine.fixed[fine.fixed >= 0]
    return Vertices(weights, sizes[:, 0], old_parts, fixed, communities, centres)


def _map_hyperedges(
    level: Level, images: Array, n_local: int, longest: int
) -> tuple[_Images, Edges]:
    """The images, and the edges that stay hyperedges."""
    fine, table = level.hyperedges, level.topology.edges
    mapped = _Images(images, np.empty_like(fine.pins), np.empty(len(fine.weights), np.int32))

    def map_run(run: tuple[int, int]) -> tuple[Array, Array]:
        kept, seen = np.empty((2, run[1] - run[0]), np.int32), np.full(n_local, -1, np.int32)
        count = _map_pins(table, *run, longest, mapped, seen, *kept)
        return kept[0, :count], kept[1, :count]

    if not len(fine.pins):
        return mapped, NO_EDGES
    found = parallel_map(map_run, even_runs(len(fine.weights)))
    rows, degrees = map(np.concatenate, zip(*found, strict=True))
    offsets = offsets_of(degrees)
    places = np.arange(offsets[-1]) + np.repeat(fine.offsets[rows] - offsets[:-1], degrees)
    columns = picked(fine.weights, rows), picked(fine.kinds, rows)
    return mapped, Edges(offsets, mapped.pins[places], *columns)


def _merge_arcs(
    level: Level, members: _Members, mapped: _Images, n_local: int, inner: Array
) -> Arcs:
    count, n_kinds = len(inner), len(level.kinds.in_volume)
    offsets, n_slots = np.zeros(count + 1, np.int32), n_local * n_kinds
    entries_each = (len(level.arcs.heads) + len(mapped.pins) / 2) / 2 / max(count, 1)

    def merge(run: tuple[int, int]) -> list[tuple[Array, ...]]:
        (first, end), pieces = run, list[tuple[Array, ...]]()
        seen = np.zeros(len(mapped.degrees), np.int32)
        while first < end or not pieces:  # the number of arcs is not known beforehand
            size = int((end - first) * entries_each) + n_slots + 2
            kinds = np.empty(size if n_kinds > 1 else 1, np.uint16)
            room = Arcs(offsets, np.empty(size, np.int32), np.empty(size), kinds)
            slots = np.zeros(n_slots, np.int32)
            first, used = _merge(
                level.topology, members, mapped, first, end, room, inner, slots, seen
            )
            pieces.append(tuple(column[1:used] for column in room[1:]))
        return pieces

    starts = {first * count // max(level.n_owned, 1) for first, _ in even_runs(level.n_owned)}
    pieces = [
        piece
        for found in parallel_map(merge, pairwise([*sorted(starts), count]))
        for piece in found
    ]
    heads, weights, kinds = parallel_map(
        lambda some: np.concatenate(some) if len(some) > 1 else some[0], zip(*pieces, strict=True)
    )
    kinds = kinds if n_kinds > 1 else constant(0, len(heads), np.uint16)
    return Arcs(offsets_of(offsets[1:]), heads, weights, kinds)


@kernel
def _count_leaders(leaders: U32, blocks: I64, first: int, end: int, counts: I64) -> None:
    for block in range(first, end):
        count = 0
        for vertex in range(blocks[block], blocks[block + 1]):
            count += leaders[vertex] == vertex
        counts[block + 1] = count


@kernel
def _list_members(
    leaders: U32, fine: I64, coarse: I64, first: int, end: int, clusters: U32, members: _Members
) -> None:
    begin, stop, count, ends = fine[first], fine[end], coarse[first], members.offsets[1:]
    for vertex in range(begin, stop):
        clusters[vertex] = count
        count += leaders[vertex] == vertex
    for vertex in range(begin, stop):
        clusters[vertex] = cluster = clusters[leaders[vertex]]
        ends[cluster] += 1
    total = begin
    for cluster in range(coarse[first], count):
        ends[cluster], total = total, total + ends[cluster]
    for vertex in range(begin, stop):
        members.vertices[ends[clusters[vertex]]] = vertex
        ends[clusters[vertex]] += 1


@kernel
def _add_rows(rows: F64_2D, members: _Members, takes_mean: bool, sums: F64_2D) -> None:
    for cluster in range(len(sums)):
        begin, end = members.offsets[cluster], members.offsets[cluster + 1]
        for column in range(rows.shape[1]):
            total = rows[0, column] * (end - begin) if len(rows) == 1 else 0.0
            for place in range(begin, end if len(rows) > 1 else begin):
                total += rows[members.vertices[place], column]
            sums[cluster, column] = total / (end - begin) if takes_mean else total


@kernel
def _map_pins(
    fine: Edges,
    first: int,
    end: int,
    longest: int,
    images: _Images,
    seen: I32,
    rows: U32,
    degrees: U32,
) -> int:
    """Fill in the images. The edges that stay hyperedges are listed in `rows`, and counted."""
    count = 0
    for edge in range(first, end):
        begin = stop = i64(fine.offsets[edge])
        for entry in range(fine.offsets[edge], fine.offsets[edge + 1]):
            images.pins[u32(stop)] = pin = images.of_vertices[fine.pins[entry]]
            stop += seen[pin] != edge
            seen[pin] = edge
        images.degrees[edge] = stop - begin
        if stop - begin > longest or fine.offsets[edge + 1] - begin > LONGEST_FOLLOWED:
            rows[count], degrees[count], images.degrees[edge] = edge, stop - begin, 0
            count += 1
    return count


@inlined
def _add(
    arcs: Arcs, slots: Array, key: int, head: int, weight: float, start: int, used: int
) -> int:
    """Add to the row's arc with this key, or begin one. Slots below `start` are earlier rows'."""
    is_new = slots[key] < start
    slots[key] = arc = u32(used) if is_new else slots[key]
    arcs.weights[u32(used)] = 0.0
    arcs.heads[arc] = head
    arcs.weights[arc] += weight
    return used + i64(is_new)


@kernel
def _merge(
    fine: Topology,
    members: _Members,
    images: _Images,
    first: int,
    end: int,
    coarse: Arcs,
    inner: F64_2D,
    slots: U32,
    seen: U32,
) -> tuple[int, int]:
    """Write rows while there is room, with their lengths for offsets. Returns how far both got.

    Rows begin at 1, since an unused slot is 0. The last places hold the cluster's arcs to itself,
    which sum to twice its inner weight.
    """
    arcs, edges, incidence, in_volume = fine
    n_kinds, weights, last = len(in_volume), coarse.weights, len(coarse.heads) - len(in_volume)
    used = i64(1)
    for cluster in range(first, end):
        if used + len(slots) - n_kinds >= last:
            return cluster, used
        start = used
        for kind in range(n_kinds):
            slots[cluster * n_kinds + kind], weights[last + kind] = last + kind, 0.0
        for member in range(members.offsets[cluster], members.offsets[cluster + 1]):
            vertex = members.vertices[member]
            for arc in range(arcs.offsets[vertex], arcs.offsets[vertex + 1]):
                head, kind = images.of_vertices[arcs.heads[arc]], arcs.kinds[row(arcs.kinds, arc)]
                weight, key = arcs.weights[row(arcs.weights, arc)], u32(head * n_kinds + kind)
                coarse.kinds[row(coarse.kinds, used)] = kind
                used = _add(coarse, slots, key, head, weight, start, used)
            if not len(edges.pins):
                continue
            for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
                edge = incidence.edges[place]
                if seen[edge] == cluster + 1 or not images.degrees[edge]:
                    continue
                seen[edge], begin, degree = cluster + 1, edges.offsets[edge], images.degrees[edge]
                weight, kind = (
                    edges.weights[row(edges.weights, edge)],
                    edges.kinds[row(edges.kinds, edge)],
                )
                # A random split of d pins cuts d (d + 1) / 6 of their pairs. An uncut edge must
                # still add just its own weight to the load.
                per_pair = weight * 6.0 / (degree * (degree + 1.0))
                weights[last + kind] -= per_pair * (2.0 * degree - 1.0) / 3.0
                for entry in range(begin, begin + degree):
                    head = images.pins[entry]
                    coarse.kinds[row(coarse.kinds, used)] = kind
                    used = _add(
                        coarse, slots, u32(head * n_kinds + kind), head, per_pair, start, used
                    )
        for kind in range(n_kinds):
            slots[cluster * n_kinds + kind] = 0
            if kind < inner.shape[1]:
                inner[cluster, kind] = weights[last + kind] / 2
        coarse.offsets[cluster + 1] = used - start
    return end, used
