"""Refine one level on all ranks at once, with a penalty on each part's load in each criterion.

This is the augmented Lagrangian method. Load above a threshold costs quadratically, and each sweep
lowers the threshold of a part that stays too heavy. Such a part pushes load onto its neighbours
even if they are full, which raises their multipliers in turn, so load crosses as many parts as it
must.

Ranks never undo each other's gains. An edge that spans ranks belongs, for one sweep, to the rank
with the earliest turn, and a vertex moves only if its rank has all its edges. Each rank gets a
fraction of every part's room; as the cost is convex, what all ranks gain is gained overall.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.edges import LONGEST_FOLLOWED
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.presets import Preset
from engpar_mesh.partitioning.refinement import tuning
from engpar_mesh.partitioning.refinement.gains import Penalty
from engpar_mesh.partitioning.refinement.searches import Outcome, Searches


class _PenaltyTerms(NamedTuple):
    """What load costs in one sweep, by parts and columns."""

    thresholds: Array
    coefficients: Array
    firm_columns: list[int]  #: those that no move may push over their tolerance


class Refiner(State):
    """Improves the labels sweep by sweep. `rng` must be in the same state on all ranks."""

    def __init__(
        self,
        level: Level,
        goal: Goal,
        parts: Array,
        rng: np.random.Generator,
        multipliers: Array | None = None,
    ) -> None:
        super().__init__(level, goal, parts)
        #: Parts by columns: the cost of load at the tolerance, in volume per unit.
        self.multipliers = np.zeros_like(self.loads) if multipliers is None else multipliers.copy()
        self.rng, self._turns = rng, np.arange(level.comm.size)
        self._n_sweeps = 0
        #: Scales what overload costs.
        self.penalty_factor = 1.0
        self.margin = tuning.MARGIN
        self._searches = Searches(self)
        self._own_counts = np.bincount(self.parts, minlength=goal.nparts)
        longest = np.diff(level.edges.offsets).max(initial=0)
        self._has_long_edges = level.comm.any(longest > LONGEST_FOLLOWED)
        # With no volume to go by, any unit of cost will do.
        cost = self.volume + tuning.NODE_WEIGHT * self.node_volume
        self._unit = max(cost, goal.migration_weight * 1e-3) or 1.0

    def improve(self, preset: Preset) -> None:
        """Sweep until it no longer pays."""
        for _ in self.sweeps(preset):
            pass

    def sweeps(self, preset: Preset) -> Iterator[None]:
        """`improve`, pausing after each sweep. Between ranks, it takes two to try every vertex."""
        for _ in range(preset.sweeps):
            gain = 0.0
            for _ in range(min(self.level.comm.size, 2)):
                gain += self.sweep(preset)
                yield
            if gain <= tuning.LEAST_GAIN * self._unit:
                return

    def sweep(self, preset: Preset) -> float:
        """Search once from every promising vertex, adjust the multipliers, and return the gain."""
        coefficients, aims = self._coefficients(), self._limits(self.margin)
        terms = _PenaltyTerms(
            aims - self.multipliers / coefficients, coefficients, self.goal.firm_columns
        )
        gain = self._search(preset, terms, self.loads > aims, explores=True)
        step = tuning.MULTIPLIER_STEP * coefficients * (self.loads - self._limits(self.margin))
        self.multipliers = np.maximum(self.multipliers + step, 0.0)
        return gain

    def relieve(self, preset: Preset, urgency: float) -> None:
        """Take load off the parts that are over a tolerance, and put no other part over one."""
        coefficients, is_over = self._coefficients(), self.loads > self._limits(0.0)
        thresholds = self._limits(self.margin) - self.multipliers / coefficients
        thresholds[is_over] = self._limits(tuning.FIRM_MARGIN)[is_over]
        coefficients[is_over] *= urgency
        terms = _PenaltyTerms(thresholds, coefficients, self.goal.columns)
        self._search(preset, terms, is_over, explores=False)

    def run_downhill(
        self, preset: Preset, heights: Array, columns: list[int], urgency: float
    ) -> None:
        """Search from the parts that are over in these columns, where load costs more higher up."""
        coefficients, limits = self._coefficients(), self._limits(0.0)
        thresholds = limits - self.multipliers / coefficients
        thresholds[:, columns] = (limits - heights)[:, columns]
        coefficients /= self.penalty_factor
        coefficients[:, columns] *= urgency
        terms = _PenaltyTerms(thresholds, coefficients, self.goal.firm_columns)
        self._search(preset, terms, (self.loads > limits)[:, columns], explores=False)

    def reassign(self, parts: Array) -> None:
        """Take these labels. Sweeps then search only round the changes, and from heavy parts."""
        latest, searches = self.level.halo.extend(parts), self._searches
        changed = np.flatnonzero(latest != self.local_parts).astype(np.int32)
        searches.settled[:] = True
        searches.settled[changed] = False
        searches.follow(changed, latest[changed])
        self._own_counts = np.bincount(self.parts, minlength=self.goal.nparts)
        self.measure()

    def _search(
        self, preset: Preset, terms: _PenaltyTerms, is_over: Array, explores: bool
    ) -> float:
        """Search from the heavy parts' borders, and if it `explores`, wherever there was change."""
        searches, n_owned = self._searches, self.level.n_owned
        self._take_turns()
        is_heavy = np.count_nonzero(is_over, axis=1) > 0
        is_fresh = ~searches.settled[:n_owned]
        is_wanted = (is_fresh | searches.cache.has_row[:n_owned]) & take(is_heavy, self.parts)
        if explores:
            is_wanted |= is_fresh
        vertices = np.flatnonzero(is_wanted & (searches.visits[:n_owned] == 0)).astype(np.int32)
        searches.fill_rows(vertices)
        penalty = self._penalty(terms).scaled(self._fractions(vertices, ~is_heavy & (not explores)))
        ratings, targets = searches.rate(vertices, penalty)
        promising = ratings > 0
        if explores:
            promising |= (ratings >= -preset.max_loss * tuning.SEED_LOSS) & is_fresh[vertices]
            searches.settled[vertices[~promising]] = True
        seeds = np.flatnonzero(promising)
        seeds = seeds[_best_first(ratings[seeds])]
        part_size = self.level.n_global / self.goal.nparts
        longest = max(int(tuning.LONGEST_SEARCH * part_size), tuning.SHORTEST_SEARCH)
        preset = preset._replace(fruitless_moves=min(preset.fruitless_moves, longest))
        # A fraction of the little room that relief has might not hold one vertex.
        outcome = searches.run(
            vertices[seeds], targets[seeds] if explores else None, penalty, preset
        )
        return self._book(outcome)

    def _take_turns(self) -> None:
        """Mark the vertices that stay where they are in this sweep."""
        level, visits = self.level, self._searches.visits
        visits[: level.n_owned] = (level.vertices.fixed >= 0) * np.uint8(tuning.MOST_VISITS)
        visits[level.n_owned :] = tuning.MOST_VISITS
        if level.comm.size > 1:
            self._turns = -self._turns if self._n_sweeps % 2 else self.rng.permutation(self._turns)
            degrees = np.diff(level.interface.offsets)
            waits = ~level.leads(self._turns) & (degrees <= LONGEST_FOLLOWED)
            visits[level.interface.pins[np.repeat(waits, degrees)]] = tuning.MOST_VISITS
        self._n_sweeps += 1

    def _coefficients(self) -> Array:
        even = self.goal.even_loads(self.loads)
        per_part = (self._unit + self.goal.migration_weight) * self.goal.shares[:, :1]
        # One move upsets a large part less, so a large part can bear a steeper penalty.
        fineness = (self.level.n_global / self.goal.nparts) ** 0.5
        coefficients: Array = (
            tuning.PENALTY_SCALE * fineness * self.penalty_factor * per_part / even / even
        )
        return coefficients

    def _limits(self, margin: float) -> Array:
        """The loads to stay below. A margin lets the multipliers settle inside the tolerances."""
        tolerances = np.minimum(self.goal.tolerances, 2 / self.goal.shares.min())
        even = self.goal.even_loads(self.loads)
        limits: Array = even * (tolerances - np.minimum(margin, (tolerances - 1) / 2))
        whole = list(self.goal.whole_columns)
        reachable = np.maximum(np.floor(even * tolerances * (1 + 1e-13)), even)
        limits[:, whole] = np.minimum(limits, reachable)[:, whole]
        return limits

    def _fractions(self, vertices: Array, is_whole: Array) -> Array:
        """This rank's fraction of each part's room: its share of the work at that part's border.

        Where `is_whole`, a fraction might not hold one vertex, so ranks draw lots for it all.
        """
        comm, cache, nparts = self.level.comm, self._searches.cache, self.goal.nparts
        if comm.size == 1:
            return np.ones(nparts)
        linked = take(cache.adjacent, vertices).ravel()
        work = np.bincount(linked + 1, minlength=nparts + 1)[1:] + 1e-3 * self._own_counts + 1e-9
        if is_whole.any():
            lots = work / own_rng(comm, self.rng).exponential(size=nparts)
            work[is_whole & (lots < comm.allreduce(lots, "max"))] = 1e-9
        fractions: Array = work / comm.allreduce(work)
        return fractions

    def _penalty(self, terms: _PenaltyTerms) -> Penalty:
        level = self.level
        thresholds, coefficients, firm = terms
        ceiling = np.full_like(thresholds, np.inf)
        ceiling[:, firm] = (np.maximum(self._limits(tuning.FIRM_MARGIN), self.loads) - thresholds)[
            :, firm
        ]
        # The rank with the most vertices of a part keeps one of them.
        claims = self._own_counts * level.comm.size + level.comm.rank
        removable = self._own_counts - (claims == level.comm.allreduce(claims, "max"))
        removable = np.minimum(
            removable, np.ceil(self._own_counts * self._dispensable()).astype(np.int64)
        )
        return Penalty(self.loads - thresholds, coefficients, ceiling, removable)

    def _dispensable(self) -> Array:
        """The fraction of each part that may go. A starved part lowers the volume, and idles."""
        fullness = (self.loads / self.goal.even_loads(self.loads))[:, self.goal.columns].max(axis=1)
        floor = tuning.STARVED * np.median(fullness)
        return np.asarray(np.maximum(1 - floor / np.maximum(fullness, 1e-300), 0.0))

    def _book(self, outcome: Outcome) -> float:
        """Tell the other ranks what this one did, learn what they did, and return the gain."""
        level, comm = self.level, self.level.comm
        self._own_counts += outcome.counts
        # One reduction for all of it, since each costs a large machine its latency.
        own = [outcome.gain, outcome.node_volume], self._own_counts, outcome.loads.ravel()
        sums, counts, changes = np.split(
            comm.allreduce(np.concatenate(own)), [2, 2 + self.goal.nparts]
        )
        (gain, node_volume), changes = sums.tolist(), changes.reshape(self.loads.shape)
        self.loads += changes
        self.volume += float(changes[:, : level.n_kinds].sum(axis=0) @ level.in_volume)
        self.node_volume += node_volume
        self.counts = counts.astype(np.int64)
        if comm.size > 1:
            latest = level.halo.extend(self.parts)
            ghosts = np.flatnonzero(latest != self.local_parts).astype(np.int32)
            self._searches.follow(ghosts, latest[ghosts])
        if self._has_long_edges:
            self.measure()
        return float(gain)


def _best_first(ratings: Array) -> Array:
    """A rough order, in which vertices that are close in memory follow each other."""
    grades = np.clip(-ratings, -100.0, 100.0) * tuning.GRADES
    return np.argsort(np.floor(grades).astype(np.int16), kind="stable")
