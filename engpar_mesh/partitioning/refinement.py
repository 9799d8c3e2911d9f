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

from engpar_mesh.parallel.arrays import Array, frozen, take_rows
from engpar_mesh.partitioning import search
from engpar_mesh.partitioning.compiled import unsigned
from engpar_mesh.partitioning.edges import LONGEST_FOLLOWED
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.level import Level, sum_by_label
from engpar_mesh.partitioning.moves import NO_ROW, Market, Mesh, new_links
from engpar_mesh.partitioning.tune import T


class Effort(NamedTuple):
    """How hard to search."""

    sweeps: int
    patience: int  #: moves that a search makes past its best
    depth: float  #: the loss that it will bear, over its seed's edge weight
    least_gain: float  #: of a sweep, over the volume, for another to follow


class Standing:
    """A level's labels with their loads, volume and cost. Collective."""

    def __init__(self, level: Level, goal: Goal, parts: Array) -> None:
        self.level, self.goal = level, goal
        #: Per owned vertex and ghost.
        self.local_parts: Array = np.array(level.halo.extend(parts), np.int32)
        self.measure()

    @property
    def parts(self) -> Array:
        return self.local_parts[: self.level.n_owned]

    def measure(self) -> None:
        """Count everything afresh."""
        level, nparts = self.level, self.goal.nparts
        tally, labels = level.tally(self.local_parts, nparts), self.parts.astype(np.intp)
        loads = sum_by_label(labels, level.vertices.weights, nparts)
        loads[:, : level.n_kinds] += tally.loads
        self.loads = level.comm.allreduce(loads)
        self.volume = float(level.comm.allreduce(tally.volumes @ level.in_volume))
        self.sizes = level.comm.allreduce(np.bincount(labels, minlength=nparts))
        self.cut_edges = tally.cut_edges

    def cost(self) -> float:
        """The volume plus the toll on what has moved."""
        if not self.goal.toll:
            return self.volume
        vertices = self.level.vertices
        moved = self.level.comm.allreduce(vertices.masses[self.parts != vertices.homes].sum())
        return self.volume + self.goal.toll * float(moved)

    def score(self) -> Score:
        return self.goal.score(self.loads, self.sizes, self.cost())

    def overload(self) -> float:
        """The share of the load that lies above the tolerances, summed over the columns."""
        even = self.goal.even_loads(self.loads)
        above = np.maximum(self.loads / even - self.goal.tolerances, 0.0)
        return float((self.goal.shares @ above).sum())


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
        self._work = search.new_workspace(level.n_local)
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
            if gain <= effort.least_gain * self._unit:
                return

    def sweep(self, effort: Effort, pressure: float = 1.0) -> float:
        """Search once from every promising vertex, and return the gain.

        `pressure` scales what overload costs.
        """
        level, links, work = self.level, self._links, self._work
        n_owned = level.n_owned
        boundary = np.flatnonzero((links.rows[:n_owned] != NO_ROW) | ~work.settled[:n_owned])
        self._take_turns()
        boundary = boundary[work.visits[boundary] == 0].astype(np.int32)
        market = self._open_market(boundary, pressure)
        ratings = np.empty(len(boundary))
        search.rate(self._mesh, links, market, unsigned(boundary), ratings)
        promising = (ratings > 0) | ((ratings >= -T.seed * effort.depth) & ~work.settled[boundary])
        seeds = boundary[promising][np.argsort(-ratings[promising], kind="stable")]
        excess, spare = market.excess.copy(), market.spare.copy()
        gain = search.sweep(
            self._mesh, links, market, work, unsigned(seeds), effort.patience, effort.depth
        )
        self._book(market.excess - excess, market.spare - spare)
        self._raise_prices(pressure)
        gain = float(level.comm.allreduce(gain))
        T.trace(self, boundary, seeds, gain, pressure)
        return gain

    def _take_turns(self) -> None:
        """Mark the vertices that stay where they are in this sweep."""
        level, visits = self.level, self._work.visits
        visits[: level.n_owned] = (level.vertices.fixed >= 0) * np.uint8(search.MOST_VISITS)
        visits[level.n_owned :] = search.MOST_VISITS
        if level.comm.size > 1:
            self._turns = -self._turns if self._n_sweeps % 2 else self._rng.permutation(self._turns)
            degrees = np.diff(level.interface.offsets)
            waits = ~level.leads(self._turns) & (degrees <= LONGEST_FOLLOWED)
            visits[level.interface.pins[np.repeat(waits, degrees)]] = search.MOST_VISITS
        self._n_sweeps += 1

    def _stiffness(self, pressure: float) -> Array:
        even = self.goal.even_loads(self.loads)
        per_part = (self._unit + self.goal.toll) * self.goal.shares[:, None]
        stiffness: Array = T.stiff * pressure * per_part / even / even
        return stiffness

    def _limits(self, margin: float) -> Array:
        """The loads to stay below. A margin lets the prices settle inside the tolerances."""
        tolerances = np.minimum(self.goal.tolerances, 2 / self.goal.shares.min())
        tolerances = tolerances - np.minimum(margin, (tolerances - 1) / 4)
        limits: Array = self.goal.even_loads(self.loads) * tolerances
        return limits

    def _open_market(self, boundary: Array, pressure: float) -> Market:
        level, nparts = self.level, self.goal.nparts
        # A rank's fraction of a part's room follows the work that it has at that part's border.
        activity = np.bincount(self.parts[boundary], minlength=nparts) + 1e-6
        activity += 0.5 * np.bincount(self._ghost_neighbours(), minlength=nparts)
        fractions = (activity / level.comm.allreduce(activity))[:, None]
        stiffness = self._stiffness(pressure)
        knees = self._limits(T.margin) - self.prices / stiffness
        ceiling, firm = np.full_like(knees, np.inf), self.goal.firm_columns
        ceiling[:, firm] = (np.maximum(self._limits(0.0), self.loads) - knees)[:, firm]
        # The rank with the most vertices of a part keeps one of them.
        claims = self._own_sizes * level.comm.size + level.comm.rank
        spare = self._own_sizes - (claims == level.comm.allreduce(claims, "max"))
        excess = self.loads - knees
        return Market(fractions * excess, stiffness / fractions, fractions * ceiling, spare)

    def _ghost_neighbours(self) -> Array:
        """The parts of the ghosts that share an edge with a movable vertex of another part."""
        level, parts = self.level, self.local_parts
        offsets, pins = level.interface.offsets, level.interface.pins
        movable = np.where(self._work.visits[pins] == 0, parts[pins], -1)
        beside = np.repeat(np.maximum.reduceat(movable, offsets[:-1]), np.diff(offsets))
        is_neighbour = np.zeros(len(parts), bool)
        is_neighbour[pins[(beside >= 0) & (beside != parts[pins]) & (pins >= level.n_owned)]] = 1
        return parts[is_neighbour]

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
            search.follow(self._mesh.edges, level.incidence, self._links, self._work.settled, *news)
        if self._has_long_edges:
            self.measure()

    def _raise_prices(self, pressure: float) -> None:
        step = T.step * self._stiffness(pressure) * (self.loads - self._limits(T.margin))
        self.prices = np.maximum(self.prices + step, 0.0)
