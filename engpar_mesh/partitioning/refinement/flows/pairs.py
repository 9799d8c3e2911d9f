"""Move the border between each pair of adjacent parts to a minimum cut that keeps them in balance.

Pairs with no part in common do not affect each other, so they are cut side by side. A rank moves
only its own vertices, by turns where an edge spans ranks, and within its share of each part's room.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.threads import parallel_map
from engpar_mesh.parallel.arrays import Array, run_starts, stable_order
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.hypergraph.edges import LONGEST_FOLLOWED, Edges, transpose
from engpar_mesh.partitioning.hypergraph.level import own_rng
from engpar_mesh.partitioning.hypergraph.partitioned import PartitionedLevel
from engpar_mesh.partitioning.refinement import fm
from engpar_mesh.partitioning.refinement.flows.corridors import (
    LOCKED,
    OUTSIDE,
    Terrain,
    corridor,
    grow,
)
from engpar_mesh.partitioning.refinement.flows.cutter import balanced_cut

#: The rounds on one level, at most.
ROUNDS = 2
#: A corridor takes so many times the vertices on the border, but at most this share of a part's.
DEPTH, WIDEST_CORRIDOR = 4, 0.4
#: The pins on each side of a corridor, which bounds a network's memory.
MOST_PINS = 2_000_000


class _Border(NamedTuple):
    pair: tuple[int, int]
    vertices: Array  #: those of either part that share an edge with the other


class _Moves(NamedTuple):
    vertices: Array
    parts: Array
    gain: float


def cut_borders(state: PartitionedLevel, context: Context) -> None:
    """Cut the borders and search round the changes, by turns. Collective."""
    level, is_active, rng = state.level, np.ones(state.goal.nparts, bool), context.rng
    edges = Edges(*map(np.ascontiguousarray, level.edges))
    graph = edges, transpose(edges, level.n_local), level.kinds.in_volume
    for _ in range(ROUNDS):
        gains, turns = np.zeros(len(is_active)), rng.permutation(level.comm.size)
        for order in (turns, -turns)[: level.comm.size]:
            nodes = np.full(level.n_local, LOCKED, np.int32)
            nodes[: level.n_owned][level.vertices.fixed < 0] = OUTSIDE
            nodes[level.waiting(order)] = LOCKED
            cuts = _Round(state, Terrain(*graph, state.local_parts.copy(), nodes))
            gains += cuts.run(is_active, own_rng(level.comm, rng))
        state.remember()
        fm.refine(state, context)
        is_active = gains > 0
        if gains.sum() / 2 <= fm.LEAST_GAIN * state.volume:
            break


class _Round:
    """One cut of each border."""

    def __init__(self, state: PartitionedLevel, terrain: Terrain) -> None:
        self._state, self._terrain, level, goal = state, terrain, state.level, state.goal
        self._prices = state.multipliers[:, goal.columns]
        self._borders = _borders(state, terrain.nodes == OUTSIDE)
        self._counts = np.bincount(state.parts, minlength=goal.nparts)
        self._weights = level.spread_weights[:, goal.columns]
        self._even = goal.even_loads(state.loads)[:, goal.columns]
        work = np.full(goal.nparts, 1e-9)
        for pair, vertices in self._borders:
            work[list(pair)] += len(vertices)
        fractions, loads = (
            (work / level.comm.allreduce(work))[:, None],
            state.loads[:, goal.columns],
        )
        limits = self._even * goal.finite_tolerances[goal.columns]
        #: By parts and criteria's columns, what this rank may still add, and take away.
        self._room = fractions * np.maximum(limits - loads, 0.0)
        self._spare = fractions * (loads - fm.STARVED * self._even)

    def run(self, is_active: Array, rng: np.random.Generator) -> Array:
        """Returns what each part's borders gained. Collective."""
        state, gains = self._state, np.zeros(len(is_active))
        borders = [border for border in self._borders if is_active[list(border.pair)].any()]
        for batch in _batches([borders[place] for place in rng.permutation(len(borders))]):
            for border, moves in zip(batch, parallel_map(self._cut, batch), strict=True):
                if moves is not None:
                    self._apply(border.pair, moves)
                    gains[list(border.pair)] += moves.gain
        state.assign(self._terrain.parts[: state.level.n_owned])
        return state.level.comm.allreduce(gains)

    def _cut(self, border: _Border) -> _Moves | None:
        terrain, pair, state = self._terrain, list(border.pair), self._state
        sides, n_pins = [], 0
        for part in pair:
            seeds = border.vertices[terrain.parts[border.vertices] == part]
            most = int(min(WIDEST_CORRIDOR * self._counts[part], DEPTH * len(seeds)))
            side, its_pins = grow(terrain, seeds, most, MOST_PINS)
            sides.append(side)
            n_pins += its_pins
        vertices = np.concatenate([sides[0][::-1], sides[1]])
        if not len(vertices):
            return None
        old_parts, sizes = state.level.vertices.old_parts[vertices], state.level.vertices.sizes
        pulls = np.subtract(old_parts == pair[0], old_parts == pair[1], dtype=np.float64)
        pulls *= state.goal.migration_weight * sizes[vertices]
        weights = self._weights[vertices]
        pulls += (weights * (self._prices[pair[1]] - self._prices[pair[0]])).sum(axis=1)
        network = corridor(terrain, border.pair, vertices, len(sides[0]), n_pins, pulls, weights)
        slack = np.maximum(np.minimum(self._room[pair], self._spare[pair[::-1]]), 0.0)
        found = balanced_cut(network, slack, self._even[pair])
        if found is None:
            return None
        parts, gain = np.where(found[0], pair[1], pair[0]), network.capacity - found[1]
        moved = np.flatnonzero(parts != terrain.parts[vertices])
        return _Moves(vertices[moved], parts[moved], gain * (gain > 1e-9 * network.capacity))

    def _apply(self, pair: tuple[int, int], moves: _Moves) -> None:
        signs = np.where(moves.parts == pair[0], 1, -1)
        load = (signs[:, None] * self._weights[moves.vertices]).sum(axis=0)
        for part, sign in zip(pair, (1, -1), strict=True):
            self._room[part] -= sign * load
            self._spare[part] += sign * load
            self._counts[part] += sign * signs.sum()
        self._terrain.parts[moves.vertices] = moves.parts


def _borders(state: PartitionedLevel, is_movable: Array) -> list[_Border]:
    """The borders that have movable vertices here. With a hierarchy, only those within a node."""
    from scipy.sparse import csr_array

    level, parts, nparts = state.level, state.local_parts, state.goal.nparts
    rows = level.measure_edges(parts, nparts).cut
    is_short = level.edges.offsets[rows + 1] - level.edges.offsets[rows] <= LONGEST_FOLLOWED
    is_counted = level.kinds.in_volume[level.edges.kinds[rows]] > 0
    offsets, pins, weights, _ = level.edges.select(rows[is_short & is_counted])
    marks = np.ones(len(pins), bool)
    members = csr_array((marks, pins, offsets), (len(weights), level.n_local))
    touched = csr_array((marks, parts[pins], offsets), (len(weights), nparts))
    vertices, others = (members.T.tocsr() @ touched).tocoo().coords
    own, node_size = parts[vertices], state.goal.node_size or nparts
    kept = is_movable[vertices] & (own != others) & (own // node_size == others // node_size)
    keys = (np.minimum(own, others).astype(np.int64) * nparts + np.maximum(own, others))[kept]
    order = stable_order(keys)
    keys, vertices = keys[order], vertices[kept][order].astype(np.int32)
    return [
        _Border(divmod(int(keys[begin]), nparts), vertices[begin:end])
        for begin, end in pairwise([*np.flatnonzero(run_starts(keys)), len(keys)])
    ]


def _batches(borders: list[_Border]) -> list[list[_Border]]:
    """Each border goes in the first batch in which neither of its parts is busy."""
    batches: list[list[_Border]] = []
    busy: dict[int, int] = {}  # per part, a bit for each batch
    for border in borders:
        taken = busy.get(border.pair[0], 0) | busy.get(border.pair[1], 0)
        first_free = ~taken & (taken + 1)
        if first_free.bit_length() > len(batches):
            batches.append([])
        batches[first_free.bit_length() - 1].append(border)
        for part in border.pair:
            busy[part] = busy.get(part, 0) | first_free
    return batches
