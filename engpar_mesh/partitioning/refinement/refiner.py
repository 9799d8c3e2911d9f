"""Refine one level on all ranks at once, with a price on each part's load in each criterion.

Prices follow the method of multipliers. Load above a knee costs quadratically, and each sweep
lowers the knee of a part that stays too heavy. Such a part pushes load onto its neighbours even if
they are full, which raises their prices in turn, so load crosses as many parts as it must.

Ranks never undo each other's gains. An edge that spans ranks belongs, for one sweep, to the rank
with the earliest turn, and a vertex moves only if its rank has all its edges. Each rank gets a
fraction of every part's room; as the cost is convex, what all ranks gain is gained overall.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engpar_mesh.kernels.compiling import unsigned
from engpar_mesh.parallel.arrays import Array, frozen, take, take_rows
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.edges import LONGEST_FOLLOWED
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng
from engpar_mesh.partitioning.hypergraph.state import Standing
from engpar_mesh.partitioning.presets import Effort
from engpar_mesh.partitioning.refinement import fm
from engpar_mesh.partitioning.refinement.gains import NO_ROW, Market, Mesh, new_links

#: How far below the tolerances the prices aim at first, and how close a firm limit lies.
MARGIN, _FIRM_MARGIN = 0.002, 0.0003
_STIFFNESS = 2.0
_PRICE_STEP = 0.7
_LEAST_GAIN = 0.001  # of the volume, for another sweep to be worth it
_STARVED = 0.6  # of the median part's fullness


class _Terms(NamedTuple):
    """What load costs in one sweep, by parts and columns."""

    knees: Array
    stiffness: Array
    firm_columns: list[int]  #: those that no move may push over their tolerance


class Refiner(Standing):
    """Improves the labels sweep by sweep. `rng` must be in the same state on all ranks."""

    def __init__(
        self,
        level: Level,
        goal: Goal,
        parts: Array,
        rng: np.random.Generator,
        prices: Array | None = None,
    ) -> None:
        super().__init__(level, goal, parts)
        #: Parts by columns: the cost of load at the tolerance, in volume per unit.
        self.prices = np.zeros_like(self.loads) if prices is None else prices.copy()
        self._rng, self._turns = rng, np.arange(level.comm.size)
        self._n_sweeps = 0
        #: Scales what overload costs.
        self.pressure = 1.0
        self.margin = MARGIN
        vertices = level.vertices
        self._mesh = Mesh(
            level.edges.for_kernels(),
            level.incidence,
            frozen(vertices.weights),
            frozen(level.in_volume),
            frozen(vertices.homes),
            vertices.masses * goal.toll,
        )
        self._links = new_links(self.local_parts, level.n_owned, goal.nparts, level.n_kinds)
        self._work = fm.new_workspace(level.n_local)
        self._work.settled[:] = True
        self._work.settled[take_rows(level.edges.offsets, level.edges.pins, self.cut_edges)[1]] = 0
        self._own_sizes = np.bincount(self.parts, minlength=goal.nparts)
        longest = np.diff(level.edges.offsets).max(initial=0)
        self._has_long_edges = level.comm.any(longest > LONGEST_FOLLOWED)
        # With no volume to go by, any unit of cost will do.
        self._unit = max(self.volume, goal.toll * 1e-3) or 1.0

    def improve(self, effort: Effort) -> None:
        """Sweep until it no longer pays."""
        for _ in self.sweeps(effort):
            pass

    def sweeps(self, effort: Effort) -> Iterator[None]:
        """`improve`, pausing after each sweep. Between ranks, it takes two to try every vertex."""
        for _ in range(effort.sweeps):
            gain = 0.0
            for _ in range(min(self.level.comm.size, 2)):
                gain += self.sweep(effort)
                yield
            if gain <= _LEAST_GAIN * self._unit:
                return

    def sweep(self, effort: Effort) -> float:
        """Search once from every promising vertex, adjust the prices, and return the gain."""
        stiffness, aims = self._stiffness(), self._limits(self.margin)
        terms = _Terms(aims - self.prices / stiffness, stiffness, self.goal.firm_columns)
        gain = self._search(effort, terms, self.loads > aims, explores=True)
        step = _PRICE_STEP * stiffness * (self.loads - self._limits(self.margin))
        self.prices = np.maximum(self.prices + step, 0.0)
        return gain

    def relieve(self, effort: Effort, urgency: float) -> None:
        """Take load off the parts that are over a tolerance, and put no other part over one."""
        stiffness, is_over = self._stiffness(), self.loads > self._limits(0.0)
        knees = self._limits(self.margin) - self.prices / stiffness
        knees[is_over] = self._limits(_FIRM_MARGIN)[is_over]
        stiffness[is_over] *= urgency
        terms = _Terms(knees, stiffness, self.goal.columns)
        self._search(effort, terms, is_over, explores=False)

    def _search(self, effort: Effort, terms: _Terms, is_over: Array, explores: bool) -> float:
        """Search from the heavy parts' borders, and if it `explores`, wherever there was change."""
        links, work, n_owned = self._links, self._work, self.level.n_owned
        self._take_turns()
        is_heavy = np.count_nonzero(is_over, axis=1) > 0
        is_fresh = ~work.settled[:n_owned]
        is_wanted = (is_fresh | (links.rows[:n_owned] != NO_ROW)) & take(is_heavy, self.parts)
        if explores:
            is_wanted |= is_fresh
        vertices = np.flatnonzero(is_wanted & (work.visits[:n_owned] == 0)).astype(np.int32)
        fm.link(self._mesh.edges, self._mesh.incidence, links, unsigned(vertices))
        fractions = self._fractions(vertices, ~is_heavy & (not explores))
        market, ratings = self._open_market(fractions[:, None], terms), np.empty(len(vertices))
        fm.rate(self._mesh, links, market, unsigned(vertices), ratings)
        promising = ratings > 0
        if explores:
            promising |= (ratings >= -effort.depth / 2) & is_fresh[vertices]
            work.settled[vertices[~promising]] = True
        seeds = vertices[promising][np.argsort(-ratings[promising], kind="stable")]
        excess, spare = market.excess.copy(), market.spare.copy()
        gain = fm.sweep(
            self._mesh, links, market, work, unsigned(seeds), effort.patience, effort.depth
        )
        self._book(market.excess - excess, market.spare - spare)
        return float(self.level.comm.allreduce(gain))

    def _take_turns(self) -> None:
        """Mark the vertices that stay where they are in this sweep."""
        level, visits = self.level, self._work.visits
        visits[: level.n_owned] = (level.vertices.fixed >= 0) * np.uint8(fm.MOST_VISITS)
        visits[level.n_owned :] = fm.MOST_VISITS
        if level.comm.size > 1:
            self._turns = -self._turns if self._n_sweeps % 2 else self._rng.permutation(self._turns)
            degrees = np.diff(level.interface.offsets)
            waits = ~level.leads(self._turns) & (degrees <= LONGEST_FOLLOWED)
            visits[level.interface.pins[np.repeat(waits, degrees)]] = fm.MOST_VISITS
        self._n_sweeps += 1

    def _stiffness(self) -> Array:
        even = self.goal.even_loads(self.loads)
        per_part = (self._unit + self.goal.toll) * self.goal.shares[:, None]
        # One move upsets a large part less, so a large part can be held more stiffly.
        fineness = (self.level.n_global / self.goal.nparts) ** 0.5
        stiffness: Array = _STIFFNESS * fineness * self.pressure * per_part / even / even
        return stiffness

    def _limits(self, margin: float) -> Array:
        """The loads to stay below. A margin lets the prices settle inside the tolerances."""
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
        comm, links, nparts = self.level.comm, self._links, self.goal.nparts
        if comm.size == 1:
            return np.ones(nparts)
        linked = take(links.slots, take(links.rows, vertices)).ravel()
        work = np.bincount(linked + 1, minlength=nparts + 1)[1:] + 1e-3 * self._own_sizes + 1e-9
        if is_whole.any():
            lots = work / own_rng(comm, self._rng).exponential(size=nparts)
            work[is_whole & (lots < comm.allreduce(lots, "max"))] = 1e-9
        fractions: Array = work / comm.allreduce(work)
        return fractions

    def _open_market(self, fractions: Array, terms: _Terms) -> Market:
        level = self.level
        knees, stiffness, firm = terms
        ceiling = np.full_like(knees, np.inf)
        ceiling[:, firm] = (np.maximum(self._limits(_FIRM_MARGIN), self.loads) - knees)[:, firm]
        # The rank with the most vertices of a part keeps one of them.
        claims = self._own_sizes * level.comm.size + level.comm.rank
        spare = self._own_sizes - (claims == level.comm.allreduce(claims, "max"))
        spare = np.minimum(spare, np.ceil(self._own_sizes * self._dispensable()).astype(np.int64))
        excess = self.loads - knees
        return Market(fractions * excess, stiffness / fractions, fractions * ceiling, spare)

    def _dispensable(self) -> Array:
        """The fraction of each part that may go. A starved part lowers the volume, and idles."""
        fullness = (self.loads / self.goal.even_loads(self.loads))[:, self.goal.columns].max(axis=1)
        floor = _STARVED * np.median(fullness)
        return np.asarray(np.maximum(1 - floor / np.maximum(fullness, 1e-300), 0.0))

    def _book(self, load_changes: Array, size_changes: Array) -> None:
        """Tell the other ranks what this one did, and learn what they did."""
        level, comm = self.level, self.level.comm
        changes = comm.allreduce(load_changes)
        self.loads += changes
        self.volume += float(changes[:, : level.n_kinds].sum(axis=0) @ level.in_volume)
        self._own_sizes += size_changes
        self.sizes = comm.allreduce(self._own_sizes)
        if comm.size > 1:
            latest = level.halo.extend(self.parts)
            ghosts = np.flatnonzero(latest != self.local_parts).astype(np.int32)
            news = unsigned(ghosts), unsigned(latest[ghosts])
            fm.follow(self._mesh.edges, level.incidence, self._links, self._work.settled, *news)
        if self._has_long_edges:
            self.measure()
