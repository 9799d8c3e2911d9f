"""Blocks of a rank's vertices that threads can change at the same time.

A block is a run of consecutive vertices, which breadth-first numbering makes a slab of the mesh.
Only its inner vertices change, whose edges all lie inside it. The seams are the inner vertices of
a second round of blocks. Blocks follow from the graph alone, so no result depends on the threads.
"""

from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.hypergraph.level import Level

#: A mesh of n vertices is some n^(1/3) edges deep, and a seam is two. This keeps seams to a fifth.
_DEPTH = 10
#: Less work than this is not worth a thread.
_FEWEST_VERTICES = 200
_SAMPLE = 4096


class Block(NamedTuple):
    """The owned vertices from `first` up to `end` may be read, and the inner ones changed."""

    first: int
    end: int
    inner_first: int
    inner_end: int
    places: Array  #: where those to work on are in the list that was given, ascending


def block_count(level: Level) -> int:
    """A power of two, which the usual numbers of threads divide."""
    return 1 << max(int(level.n_owned ** (1 / 3) / _DEPTH).bit_length() - 1, 0)


def whole(level: Level, places: Array) -> Block:
    """One block of everything."""
    return Block(0, level.n_owned, 0, level.n_owned, places)


def rounds_of_blocks(level: Level, vertices: Array) -> list[list[Block]]:
    """Deal the vertices out evenly to blocks. Those of one round are independent."""
    count = min(block_count(level), len(vertices) // _FEWEST_VERTICES)
    waiting, rounds = np.arange(len(vertices)), []
    if count > 1:
        sample = np.sort(vertices[:: len(vertices) // _SAMPLE + 1]).astype(np.int64)
        marks = sample[np.arange(2 * count) * len(sample) // (2 * count)]
        for borders in (marks[2::2], marks[3:-1:2])[: count - 1]:
            blocks, waiting = _deal(level, vertices, waiting, np.unique(borders[borders > 0]))
            rounds.append(blocks)
    return [blocks for blocks in [*rounds, [whole(level, waiting)] * bool(len(waiting))] if blocks]


def _deal(
    level: Level, vertices: Array, places: Array, borders: Array
) -> tuple[list[Block], Array]:
    firsts, ends = np.r_[0, borders], np.r_[borders, level.n_owned]
    inner_firsts = np.r_[0, level.reach[borders - 1] + 1]
    inner_ends: Array = level.reach.searchsorted(ends.astype(np.int32))
    numbers = np.full(level.n_owned, -1, np.int16)
    for number, (first, end) in enumerate(zip(inner_firsts, inner_ends, strict=True)):
        numbers[first:end] = number
    chosen = numbers.take(vertices.take(places))
    order = places.take(np.argsort(chosen, kind="stable"))
    left, *dealt = np.split(order, np.cumsum(np.bincount(chosen + 1, minlength=len(ends) + 1))[:-1])
    bounds = np.column_stack([firsts, ends, inner_firsts, inner_ends]).tolist()
    blocks = [Block._make([*four, own]) for four, own in zip(bounds, dealt, strict=True)]
    return [block for block in blocks if len(block.places)], left
