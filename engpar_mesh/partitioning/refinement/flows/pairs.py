"""Move the border between each pair of adjacent parts to a minimum cut that keeps them in balance.

Pairs with no part in common do not affect each other, so they are cut side by side. A rank moves
only its own vertices, by turns where an edge spans ranks, and within its share of each part's room.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.kernels.compiling import unsigned
from engpar_mesh.kernels.threads import side_by_side
from engpar_mesh.parallel.arrays import Array, frozen, run_starts, stable_order
from engpar_mesh.partitioning.hypergraph.edges import LONGEST_FOLLOWED
from engpar_mesh.partitioning.hypergraph.level import own_rng
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.presets import Preset
from engpar_mesh.partitioning.refinement.flows import tuning
from engpar_mesh.partitioning.refinement.flows.corridors import (
    LOCKED,
    OUTSIDE,
    Terrain,
    corridor,
    grow,
)
from engpar_mesh.partitioning.refinement.flows.cutter import balanced_cut
from engpar_mesh.partitioning.refinement.refiner import Refiner
from engpar_mesh.partitioning.refinement.tuning import STARVED


class _Border(NamedTuple):
    pair: tuple[int, int]
    vertices: Array  #: those of either part that share an edge with the other


class _Moves(NamedTuple):
    vertices: Array
    parts: Array
    gain: float


def flow_rounds(refiner: Refiner, preset: Preset, rng: np.random.Generator) -> Iterator[None]:
    """Cut the borders and search round the changes by turns, pausing after each. Collective."""
    comm, is_active = refiner.level.comm, np.ones(refiner.goal.nparts, bool)
    for _ in range(preset.flow_rounds):
        state = State(refiner.level, refiner.goal, refiner.parts)
        gains, turns = np.zeros(len(is_active)), rng.permutation(comm.size)
        for order in (turns, -turns)[: comm.size]:
            cuts = _Round(state, order, preset.flow_depth, refiner.multipliers)
            gains += cuts.run(is_active, own_rng(comm, rng))
        refiner.reassign(state.parts)
        yield
        yield from refiner.sweeps(preset)
        is_active = gains > 0
        if gains.sum() / 2 <= tuning.LEAST_GAIN * state.volume:
            break


class _Round:
    """One cut of each border."""

    def __init__(self, state: State, turns: Array, depth: int, multipliers: Array) -> None:
        self._state, self._depth = state, depth
        self._prices = multipliers[:, state.goal.columns]
        level, goal = state.level, state.goal
        nodes = np.full(level.n_local, LOCKED, np.int32)
        nodes[: level.n_owned][level.vertices.fixed < 0] = OUTSIDE
        if level.comm.size > 1:
            degrees = np.diff(level.interface.offsets)
            waits = ~level.leads(turns) & (degrees <= LONGEST_FOLLOWED)
            nodes[level.interface.pins[np.repeat(waits, degrees)]] = LOCKED
        edges, in_volume = level.edges.for_kernels(), frozen(level.in_volume)
        self._terrain = Terrain(edges, level.incidence, in_volume, state.local_parts, nodes)
        self._borders = _borders(state, nodes == OUTSIDE)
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
        limits = self._even * np.minimum(goal.tolerances[goal.columns], 2 / goal.shares.min())
        #: By parts and criteria's columns, what this rank may still add, and take away.
        self._room = fractions * np.maximum(limits - loads, 0.0)
        self._spare = fractions * (loads - STARVED * self._even)

    def run(self, is_active: Array, rng: np.random.Generator) -> Array:
        """Returns what each part's borders gained. Collective."""
        state, gains = self._state, np.zeros(len(is_active))
        borders = [border for border in self._borders if is_active[list(border.pair)].any()]
        for batch in _batches([borders[place] for place in rng.permutation(len(borders))]):
            for border, moves in zip(batch, side_by_side(self._cut, batch), strict=True):
                if moves is not None:
                    self._apply(border.pair, moves)
                    gains[list(border.pair)] += moves.gain
        state.level.halo.update(state.local_parts)
        state.measure()
        return state.level.comm.allreduce(gains)

    def _cut(self, border: _Border) -> _Moves | None:
        terrain, pair, state = self._terrain, list(border.pair), self._state
        sides, n_pins = [], 0
        for part in pair:
            seeds = border.vertices[terrain.parts[border.vertices] == part]
            most = int(min(tuning.WIDEST_CORRIDOR * self._counts[part], self._depth * len(seeds)))
            side, its_pins = grow(terrain, unsigned(seeds), most, tuning.MOST_PINS)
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


def _borders(state: State, is_movable: Array) -> list[_Border]:
    """The borders that have movable vertices here. With a hierarchy, only those within a node."""
    level, parts, nparts = state.level, state.local_parts, state.goal.nparts
    rows = state.cut_edges
    is_short = level.edges.offsets[rows + 1] - level.edges.offsets[rows] <= LONGEST_FOLLOWED
    is_counted = level.in_volume[level.edges.kinds[rows]] > 0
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
