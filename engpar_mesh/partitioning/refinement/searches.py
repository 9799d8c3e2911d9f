"""One rank's share of a sweep, with its blocks side by side.

Blocks share the rank's room in each part as the ranks share the whole, so their gains add up too.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import unsigned
from engpar_mesh.kernels.threads import side_by_side, slices
from engpar_mesh.parallel.arrays import Array, frozen, take_rows
from engpar_mesh.partitioning.hypergraph.blocks import Block, rounds_of_blocks, whole
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.presets import Preset
from engpar_mesh.partitioning.refinement import fm, tuning
from engpar_mesh.partitioning.refinement.gains import (
    GainCache,
    Hypergraph,
    Penalty,
    new_gain_cache,
    with_own_scratch,
)


class Outcome(NamedTuple):
    """What searches changed."""

    gain: float
    loads: Array
    counts: Array
    node_volume: float


class Searches:
    """The kernels' view of a state, whose labels they change in place. Local."""

    def __init__(self, state: State) -> None:
        level, goal, vertices = state.level, state.goal, state.level.vertices
        self._level, self._serials = level, count(1)
        self._graph = Hypergraph(
            level.edges.for_kernels(),
            level.incidence,
            frozen(vertices.weights),
            frozen(level.in_volume),
            frozen(vertices.old_parts),
            vertices.sizes * goal.migration_weight,
            np.arange(goal.nparts, dtype=np.int32) // (goal.node_size or goal.nparts),
            tuning.NODE_WEIGHT if goal.node_size else 0.0,
        )
        self.cache = new_gain_cache(state.local_parts, level.n_owned, goal.nparts, level.n_kinds)
        self.visits, self.settled = np.zeros(level.n_local, np.uint8), np.ones(level.n_local, bool)
        self.settled[take_rows(level.edges.offsets, level.edges.pins, state.cut_edges)[1]] = False

    def fill_rows(self, vertices: Array) -> None:
        """Give each of the vertices its row in the gain cache."""
        graph, missing = self._graph, unsigned(vertices[~self.cache.has_row[vertices]])
        side_by_side(
            lambda rows: fm.fill_rows(graph.edges, graph.incidence, self._cache(), missing[rows]),
            slices(len(missing), tuning.BATCH),
        )

    def rate(self, vertices: Array, penalty: Penalty) -> tuple[Array, Array]:
        """Each vertex's best gain over the weight of its edges, and the part that gives it."""
        ratings, targets = np.empty(len(vertices)), np.empty(len(vertices), np.int32)
        side_by_side(
            lambda rows: fm.rate(
                self._graph,
                self.cache,
                penalty,
                unsigned(vertices[rows]),
                ratings[rows],
                targets[rows],
            ),
            slices(len(vertices), 4 * tuning.BATCH),
        )
        return ratings, targets

    def follow(self, ghosts: Array, parts: Array) -> None:
        """Take over the moves that other ranks made."""
        graph, news = self._graph, (unsigned(ghosts), unsigned(parts))
        fm.follow(graph.edges, graph.incidence, self._cache(), self.settled, *news)

    def run(self, seeds: Array, targets: Array | None, penalty: Penalty, preset: Preset) -> Outcome:
        """Search from the seeds; in blocks, given the parts that they would first move to."""
        rounds = [[whole(self._level, np.arange(len(seeds)))]]
        if targets is not None:
            rounds = rounds_of_blocks(self._level, seeds)
        excess, removable = penalty.excess.copy(), penalty.removable.copy()
        gain = node_volume = 0.0
        for blocks in rounds:
            shares = [penalty]
            if targets is not None and len(blocks) > 1:
                shares = _shared_out(penalty, blocks, self.cache.parts[seeds], targets)
            tasks = [
                (block, seeds[block.places], share, preset)
                for block, share in zip(blocks, shares, strict=True)
            ]
            for outcome in side_by_side(lambda task: self._search(*task), tasks):
                gain, node_volume = gain + outcome.gain, node_volume + outcome.node_volume
                penalty.excess[...] += outcome.loads
                penalty.removable[...] += outcome.counts
        return Outcome(gain, penalty.excess - excess, penalty.removable - removable, node_volume)

    def _search(self, block: Block, seeds: Array, start: Penalty, preset: Preset) -> Outcome:
        cache = self._cache()
        penalty = start._replace(excess=start.excess.copy(), removable=start.removable.copy())
        work, gain = fm.new_workspace(block, self.visits, self.settled), 0.0
        for rows in slices(len(seeds), tuning.BATCH):
            limits = preset.fruitless_moves, preset.max_loss
            gain += fm.sweep(self._graph, cache, penalty, work, unsigned(seeds[rows]), *limits)
        counts = penalty.removable - start.removable
        return Outcome(gain, penalty.excess - start.excess, counts, cache.node_volume[0])

    def _cache(self) -> GainCache:
        """Scratch is as long as the level, so a task asks for it only once it runs.

        Stamps are only compared for equality, so it does not matter which task gets which serial.
        """
        return with_own_scratch(self.cache, next(self._serials))


def _shared_out(
    penalty: Penalty, blocks: list[Block], sources: Array, targets: Array
) -> list[Penalty]:
    """Each block's fraction of each part's room: its share of the seeds at that part's border."""
    nparts = len(penalty.removable)
    ends = [np.r_[sources[block.places], targets[block.places]] for block in blocks]
    work = np.array([np.bincount(parts, minlength=nparts) for parts in ends]) + tuning.IDLE_SHARE
    fractions = work / work.sum(axis=0)
    return [
        penalty.scaled(fraction)._replace(removable=(fraction * penalty.removable).astype(np.int64))
        for fraction in fractions
    ]
