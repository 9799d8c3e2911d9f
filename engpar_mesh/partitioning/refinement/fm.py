"""Localised Fiduccia-Mattheyses searches: many small ones, each grown from one boundary vertex."""

from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import i64, inlined, kernel, u32
from engpar_mesh.kernels.heap import Heap, new_heap, pop, push
from engpar_mesh.kernels.types import F64, I32, U8, U32, Bool
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.blocks import Block
from engpar_mesh.partitioning.hypergraph.edges import Edges, Incidence
from engpar_mesh.partitioning.refinement.gains import (
    GainCache,
    Hypergraph,
    Penalty,
    best_move,
    ensure_row,
)
from engpar_mesh.partitioning.refinement.moves import book_move, move_vertex
from engpar_mesh.partitioning.refinement.tuning import MOST_REQUEUED, MOST_VISITS, SLOTS

_IN_SEARCH = 64


class Workspace(NamedTuple):
    """What the searches remember."""

    heap: Heap
    visits: U8  #: per local vertex, how often this sweep has moved it; `MOST_VISITS` locks it
    settled: Bool  #: per local vertex, whether it was tried in vain since its surroundings changed
    moved: U32  #: the current search's vertices, in order
    origins: U32  #: and the parts that they came from
    first: int  #: the vertices that may move, from this one
    end: int  #: up to this


def new_workspace(block: Block, visits: Array, settled: Array) -> Workspace:
    """Room for searches in a block."""
    size = block.end - block.first
    moved, origins = np.empty((2, size), np.uint32)
    heap = new_heap(4 * size + 64)
    return Workspace(heap, visits, settled, moved, origins, block.inner_first, block.inner_end)


@inlined
def _edge_weight(connections: Array, in_volume: Array, row: int) -> float:
    total = 0.0
    for kind in range(len(in_volume)):
        total += in_volume[kind] * connections[row, SLOTS, kind]
    return total


@kernel
def fill_rows(edges: Edges, incidence: Incidence, cache: GainCache, vertices: U32) -> None:
    """Give each of the vertices its row in the gain cache."""
    for vertex in vertices:
        ensure_row(edges, incidence, cache, vertex)


@kernel
def rate(
    graph: Hypergraph,
    cache: GainCache,
    penalty: Penalty,
    vertices: U32,
    ratings: F64,
    targets: I32,
) -> None:
    """Each vertex's best gain over the weight of its edges, and the part that gives it."""
    for place in range(len(vertices)):
        vertex = vertices[place]
        weight = _edge_weight(cache.connections, graph.in_volume, vertex)
        gain, targets[place] = best_move(graph, cache, penalty, vertex)
        ratings[place] = gain / (weight + 1e-300)


@kernel
def follow(
    edges: Edges,
    incidence: Incidence,
    cache: GainCache,
    settled: Bool,
    ghosts: U32,
    parts: U32,
) -> None:
    """Take over the moves that other ranks made."""
    for place in range(len(ghosts)):
        for activated in range(move_vertex(edges, incidence, cache, ghosts[place], parts[place])):
            settled[cache.activated[activated]] = False


@kernel
def sweep(
    graph: Hypergraph,
    cache: GainCache,
    penalty: Penalty,
    work: Workspace,
    seeds: U32,
    fruitless_moves: int,
    max_loss: float,
) -> float:
    """Search from each seed that no earlier search has reached, and return the total gain.

    A search makes the best move among the neighbours of its earlier moves, even at a loss. It ends
    after `fruitless_moves` without a new best, or `max_loss` times a vertex's edge weight below it.
    Then it takes back the moves after the best.
    """
    heap, visits, total = work.heap, work.visits, 0.0
    for seed in seeds:
        if visits[seed]:
            continue
        scale = _edge_weight(cache.connections, graph.in_volume, seed)
        size = push(heap, i64(0), -np.inf, seed)
        gain = best = 0.0
        n_moved = n_kept = n_at_best = n_activated = n_requeued = i64(0)
        while n_activated or size:
            # One loop rates both the neighbours and the head of the queue, to halve the code.
            is_head = n_activated == 0
            if is_head:
                vertex = heap.vertices[0]
                size = pop(heap, size)
            else:
                n_activated -= 1
                vertex = cache.activated[n_activated]
            if not work.first <= vertex < work.end or visits[vertex] >= MOST_VISITS:
                continue
            ensure_row(graph.edges, graph.incidence, cache, vertex)
            expected, part = best_move(graph, cache, penalty, vertex)
            if part < 0 or gain + expected < best - max_loss * scale:
                continue
            if not is_head or (size and expected < heap.keys[0] and n_requeued < MOST_REQUEUED):
                size = push(heap, size, expected, vertex)
                n_requeued += is_head
                continue
            n_requeued = 0
            source, target = cache.parts[vertex], u32(part)
            n_activated = move_vertex(graph.edges, graph.incidence, cache, vertex, target)
            gain += book_move(graph, cache, penalty, vertex, source, target)
            visits[vertex] += _IN_SEARCH + 1
            work.moved[n_moved], work.origins[n_moved] = vertex, source
            n_moved += 1
            if gain > best + 1e-9 * scale:
                n_at_best = n_moved
            if gain >= best:
                best, n_kept = gain, n_moved
            if n_moved - n_at_best >= fruitless_moves:
                break
        _conclude(graph, cache, penalty, work, n_moved, n_kept, n_at_best)
        work.settled[seed] = n_at_best == 0
        total += best
    return total


@inlined
def _conclude(
    graph: Hypergraph,
    cache: GainCache,
    penalty: Penalty,
    work: Workspace,
    n_moved: int,
    n_kept: int,
    n_gainful: int,
) -> None:
    """Take back the moves that did not pay, and unsettle the surroundings of those that did."""
    edges, incidence = graph.edges, graph.incidence
    for step in range(n_moved - 1, -1, -1):
        vertex = work.moved[step]
        work.visits[vertex] -= _IN_SEARCH
        work.settled[vertex] = step >= n_gainful
        if step >= n_kept:
            part = cache.parts[vertex]
            move_vertex(edges, incidence, cache, vertex, work.origins[step])
            book_move(graph, cache, penalty, vertex, part, work.origins[step])
        elif step < n_gainful:
            for place in range(incidence.offsets[vertex], incidence.offsets[vertex + 1]):
                edge = incidence.edges[place]
                for entry in range(edges.offsets[edge], edges.offsets[edge + 1]):
                    work.settled[edges.pins[entry]] = False
