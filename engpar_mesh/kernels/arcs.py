"""From adjacency lists, whose entries are arcs, to each undirected edge once. It needs no sort."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import inlined, kernel
from engpar_mesh.kernels.types import F64, I32, I64_2D, U32
from engpar_mesh.parallel.arrays import Array, stable_order, take

_LOOP, _REPEATED, _ONE_WAY, _LIGHTER = range(4)


class Flaw(IntEnum):
    """How an arc may differ from those of a simple undirected graph."""

    LOOP = _LOOP
    REPEATED = _REPEATED
    ONE_WAY = _ONE_WAY
    LIGHTER = _LIGHTER


class Merged(NamedTuple):
    #: A row per edge: its lower and its higher end, in ascending order of those. Loops are gone.
    ends: Array
    #: None if there were none, and every edge has one arc each way.
    weights: Array | None
    #: For each flaw that occurs, the source and target of an arc in the first row that has it.
    flaws: dict[Flaw, tuple[int, int]]


def merge_arcs(offsets: Array, targets: Array, weights: Array | None, by_max: bool) -> Merged:
    """The edges of a square int32 CSR matrix.

    The arcs of one direction add up. An edge weighs the mean of its two directions, or their
    maximum.
    """
    count, given = len(offsets) - 1, np.empty(0) if weights is None else weights
    starts, heads = np.zeros(count + 2, np.int32), targets.view(np.uint32)
    _count_downward(offsets, heads, starts)
    np.cumsum(starts, out=starts)
    arriving = np.empty(starts[-1], np.uint32), np.empty(starts[-1] if len(given) else 0)
    _transpose_downward(offsets, heads, given, starts, *arriving)
    # Only the pages that are written cost memory.
    ends, merged = np.empty(2 * len(targets), np.uint32), np.empty(len(given))
    first = np.full((len(Flaw), 2), count, np.int64)
    scratch = np.full(count, -1, np.int32), np.empty(count), np.empty(count)
    n_edges = _merge(
        offsets, heads, given, starts, *arriving, by_max, *scratch, ends, merged, first
    )
    flaws = {flaw: (int(first[flaw, 0]), int(first[flaw, 1])) for flaw in Flaw}
    flaws = {flaw: arc for flaw, arc in flaws.items() if arc[0] < count}
    if weights is None and flaws.keys() - {Flaw.LOOP} and not by_max:
        return merge_arcs(offsets, targets, np.ones(len(targets)), by_max)
    ends.resize(2 * n_edges, refcheck=False)
    merged.resize(n_edges if len(given) else 0, refcheck=False)
    pairs = ends.view(np.int32).reshape(-1, 2)
    if Flaw.ONE_WAY in flaws:
        order = stable_order(pairs[:, 0].astype(np.int64) * count + pairs[:, 1])
        pairs, merged = take(pairs, order), take(merged, order[: len(merged)])
    return Merged(pairs, None if weights is None else merged, flaws)


@kernel
def _count_downward(offsets: I32, targets: U32, starts: I32) -> None:
    for source in range(len(offsets) - 1):
        for target in targets[offsets[source] : offsets[source + 1]]:
            starts[min(target, source) + 2] += target < source


@kernel
def _transpose_downward(
    offsets: I32, targets: U32, weights: F64, starts: I32, sources: U32, their_weights: F64
) -> None:
    """List each arc to a lower vertex at that vertex. The lists come out ascending."""
    for source in range(len(offsets) - 1):
        for arc in range(offsets[source], offsets[source + 1]):
            target = targets[arc]
            if target < source:
                sources[starts[target + 1]] = source
                if len(weights):
                    their_weights[starts[target + 1]] = weights[arc]
                starts[target + 1] += 1


@kernel
def _merge(
    offsets: I32,
    targets: U32,
    weights: F64,
    starts: I32,
    sources: U32,
    their_weights: F64,
    by_max: bool,
    edge_to: I32,
    downward: F64,
    upward: F64,
    ends: U32,
    merged: F64,
    flaws: I64_2D,
) -> int:
    """Match each vertex's arcs upwards with those that come down to it. Returns the edges made.

    `downward` and `upward` have the weights of the vertex's edges, or -1 where there is no arc.
    """
    count, is_weighted = 0, len(weights) > 0
    for low in range(len(offsets) - 1):
        begin = count
        for arc in range(starts[low], starts[low + 1]):
            high, weight = sources[arc], their_weights[arc] if is_weighted else 1.0
            if count > begin and ends[2 * count - 1] == high:
                _note(flaws, _REPEATED, high, low)
                downward[count - 1 - begin] += weight
            else:
                ends[2 * count], ends[2 * count + 1], edge_to[high] = low, high, count
                downward[count - begin], upward[count - begin] = weight, -1.0
                count += 1
        for arc in range(offsets[low], offsets[low + 1]):
            high = targets[arc]
            if high <= low:
                if high == low:
                    _note(flaws, _LOOP, low, low)
                continue
            weight, place = weights[arc] if is_weighted else 1.0, edge_to[high] - begin
            if place < 0:
                ends[2 * count], ends[2 * count + 1], edge_to[high] = low, high, count
                downward[count - begin], upward[count - begin] = -1.0, weight
                count += 1
            elif upward[place] < 0:
                upward[place] = weight
            else:
                _note(flaws, _REPEATED, low, high)
                upward[place] += weight
        for edge in range(begin, count):
            down, up = downward[edge - begin], upward[edge - begin]
            if down != up:
                high, flaw = ends[2 * edge + 1], _ONE_WAY if min(down, up) < 0 else _LIGHTER
                if (down < up) == (flaw == _ONE_WAY):
                    _note(flaws, flaw, low, high)
                else:
                    _note(flaws, flaw, high, low)
                down, up = max(down, 0.0), max(up, 0.0)
                up = max(down, up) if by_max else down / 2 + up / 2
            if is_weighted:
                merged[edge] = up
    return count


@inlined
def _note(flaws: Array, flaw: int, source: int, target: int) -> None:
    if source < flaws[flaw, 0]:
        flaws[flaw, 0], flaws[flaw, 1] = source, target
