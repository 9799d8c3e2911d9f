"""Localised Fiduccia-Mattheyses searches: many small ones, each grown from one boundary vertex."""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.heap import Heap, new_heap, pop, push
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence
from engpar_mesh.partitioning.refinement.gains import (
    SLOTS,
    Links,
    Market,
    Mesh,
    best_move,
    charge,
    ensure_row,
    relink,
)

#: How often one sweep may try a vertex. Ghosts and vertices that must stay start at this count.
MOST_VISITS = 8
_IN_SEARCH = 64


class Workspace(NamedTuple):
    """What the searches remember."""

    heap: Heap
    visits: Array  #: per local vertex, how often this sweep has moved it
    settled: Array  #: per local vertex, whether it was tried in vain since its surroundings changed
    moved: Array  #: the current search's vertices, in order
    origins: Array  #: and the parts that they came from


def new_workspace(n_local: int) -> Workspace:
    """Room for searches on a level with that many vertices."""
    return Workspace(
        new_heap(4 * n_local + 64),
        visits=np.zeros(n_local, np.uint8),
        settled=np.zeros(n_local, bool),
        moved=np.empty(n_local, np.uint32),
        origins=np.empty(n_local, np.uint32),
    )


@inlined
def _edge_weight(strengths: Array, in_volume: Array, row: int) -> float:
    total = 0.0
    for kind in range(len(in_volume)):
        total += in_volume[kind] * strengths[row, SLOTS, kind]
    return total


@kernel
def link(edges: Edges, incidence: Incidence, links: Links, vertices: Array) -> None:
    """Give each of the vertices its row of links."""
    for vertex in vertices:
        ensure_row(edges, incidence, links, vertex)


@kernel
def rate(mesh: Mesh, links: Links, market: Market, vertices: Array, ratings: Array) -> None:
    """Each vertex's best gain, over the weight of its edges."""
    for place in range(len(vertices)):
        vertex = vertices[place]
        weight = _edge_weight(links.strengths, mesh.in_volume, links.rows[vertex])
        ratings[place] = best_move(mesh, links, market, vertex)[0] / (weight + 1e-300)


@kernel
def follow(
    edges: Edges, incidence: Incidence, links: Links, settled: Array, ghosts: Array, parts: Array
) -> None:
    """Take over the moves that other ranks made."""
    for place in range(len(ghosts)):
        for tempted in range(relink(edges, incidence, links, ghosts[place], parts[place])):
            settled[links.tempted[tempted]] = False


@kernel
def sweep(
    mesh: Mesh,
    links: Links,
    market: Market,
    work: Workspace,
    seeds: Array,
    patience: int,
    depth: float,
) -> float:
    """Search from each seed that no earlier search has reached, and return the total gain.

    A search makes the best move among the neighbours of its earlier moves, even at a loss. It ends
    after `patience` moves without a new best, or `depth` times a vertex's edge weight below it.
    Then it takes back the moves after the best.
    """
    heap, visits, total = work.heap, work.visits, 0.0
    for seed in seeds:
        if visits[seed]:
            continue
        scale = _edge_weight(links.strengths, mesh.in_volume, links.rows[seed])
        size = push(heap, i64(0), -np.inf, seed)
        gain = best = 0.0
        n_moved = n_kept = n_at_best = n_tempted = i64(0)
        while n_tempted or size:
            # One loop rates both the neighbours and the head of the queue, to halve the code.
            is_head = n_tempted == 0
            if is_head:
                vertex = heap.vertices[0]
                size = pop(heap, size)
            else:
                n_tempted -= 1
                vertex = links.tempted[n_tempted]
            if visits[vertex] >= MOST_VISITS:
                continue
            ensure_row(mesh.edges, mesh.incidence, links, vertex)
            expected, part = best_move(mesh, links, market, vertex)
            if part < 0 or gain + expected < best - depth * scale:
                continue
            if not is_head or (size and expected < heap.keys[0]):
                size = push(heap, size, expected, vertex)
                continue
            source, target = links.parts[vertex], u32(part)
            n_tempted = relink(mesh.edges, mesh.incidence, links, vertex, target)
            gain += charge(mesh, links.changes, market, vertex, source, target)
            visits[vertex] += _IN_SEARCH + 1
            work.moved[n_moved], work.origins[n_moved] = vertex, source
            n_moved += 1
            if gain > best + 1e-9 * scale:
                n_at_best = n_moved
            if gain >= best:
                best, n_kept = gain, n_moved
            if n_moved - n_at_best >= patience:
                break
        _conclude(mesh, links, market, work, n_moved, n_kept, n_at_best)
        work.settled[seed] = n_at_best == 0
        total += best
    return total


@inlined
def _conclude(
    mesh: Mesh,
    links: Links,
    market: Market,
    work: Workspace,
    n_moved: int,
    n_kept: int,
    n_gainful: int,
) -> None:
    """Take back the moves that did not pay, and unsettle the surroundings of those that did."""
    edges, incidence = mesh.edges, mesh.incidence
    for step in range(n_moved - 1, -1, -1):
        vertex = work.moved[step]
        work.visits[vertex] -= _IN_SEARCH
        work.settled[vertex] = step >= n_gainful
        if step >= n_kept:
            part = links.parts[vertex]
            relink(edges, incidence, links, vertex, work.origins[step])
            charge(mesh, links.changes, market, vertex, part, work.origins[step])
        elif step < n_gainful:
            for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
                edge = incidence.edges[place]
                for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
                    work.settled[edges.pins[entry]] = False
