"""The last resort: move and swap vertices between any two parts."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, run_starts, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.balancing import tuning
from engpar_mesh.partitioning.hypergraph.level import own_rng, places_in_runs, sum_by_label
from engpar_mesh.partitioning.hypergraph.state import State


def pack(state: State, rng: np.random.Generator) -> Array:
    """New labels with less overload. Every rank packs the same small sample. Collective.

    An edge load is taken to move with the pins, which ignores what the moves cut.
    """
    level, goal, comm = state.level, state.goal, state.level.comm
    loads, even = state.loads[:, goal.columns], goal.even_loads(state.loads)[:, goal.columns]
    limits = even * goal.tolerances[goal.columns] * (1 + 1e-13)
    members, bundles = _bundles(state, (loads / limits).max(axis=1))
    count = int(bundles.max(initial=-1)) + 1
    weights = sum_by_label(bundles, level.spread_weights[members][:, goal.columns], count)
    parts = state.parts[members[run_starts(bundles)]]
    chosen = _sample(comm, parts, (weights / even.sum(axis=0)).sum(axis=1), goal.nparts, rng)
    bins = _Bins(
        allgather_rows(comm, parts[chosen]), allgather_rows(comm, weights[chosen]), loads, limits
    )
    bins.pack()
    parts[chosen] = bins.parts[comm.starts(len(chosen))[comm.rank] :][: len(chosen)]
    packed = state.parts.copy()
    packed[members] = parts[bundles]
    return packed


def _bundles(state: State, fullness: Array) -> tuple[Array, Array]:
    """The free vertices, part by part, in bundles so large that a few hold a part's overload."""
    free = np.flatnonzero(state.level.vertices.fixed < 0)
    free = free[stable_order(state.parts[free])]
    parts = state.parts[free]
    surplus = state.counts * (1 - 1 / np.maximum(fullness, 1.0))
    lengths = 1 + (surplus * tuning.SAMPLE_PER_OVERLOAD / tuning.SAMPLE_PER_PART).astype(np.intp)
    return free, np.cumsum(places_in_runs(parts) % lengths[parts] == 0) - 1


def _sample(
    comm: Comm, parts: Array, heaviness: Array, nparts: int, rng: np.random.Generator
) -> Array:
    """Some bundles of each part, heavy ones likelier."""
    held = np.bincount(parts, minlength=nparts)
    quotas = tuning.SAMPLE_PER_PART * held / np.maximum(comm.allreduce(held), 1)
    order = np.lexsort((-heaviness / own_rng(comm, rng).exponential(size=len(heaviness)), parts))
    return order[places_in_runs(parts[order]) < quotas[parts[order]]]


class _Bins:
    def __init__(self, parts: Array, weights: Array, loads: Array, limits: Array) -> None:
        self.parts, self._weights, self._loads, self._limits = parts, weights, loads, limits

    def pack(self) -> None:
        """Relieve the most overloaded part, until none can be relieved."""
        everyone = np.arange(len(self._loads))
        stuck, has_changed = np.zeros(len(everyone), bool), False
        for _ in range(tuning.MOST_EXCHANGES):
            costs = self._cost(everyone) * ~stuck
            part = int(costs.argmax())
            if costs[part] > 0:
                stuck[part] = not self._relieve(part)
                has_changed |= not stuck[part]
            elif has_changed:
                stuck[:], has_changed = False, False
            else:
                return

    def _cost(self, parts: Array | int) -> Array:
        return np.asarray(_penalty(self._loads[parts], self._limits[parts]).sum(axis=-1))

    def _relieve(self, part: int) -> bool:
        """Make the best exchange of one of the part's vertices for one, or none, of another's."""
        fullness = self._loads / self._limits
        partners = np.argsort(fullness[:, fullness[part].argmax()], kind="stable")[
            : tuning.PARTNERS
        ]
        partners = partners[partners != part]
        given, taken = (
            np.flatnonzero(self.parts == part),
            np.flatnonzero(np.isin(self.parts, partners)),
        )
        gifts = partners if len(given) > 1 else partners[:0]
        others = np.concatenate([gifts, self.parts[taken]])
        returns = np.vstack([np.zeros((len(gifts), fullness.shape[1])), self._weights[taken]])
        gains = np.tile((self._cost(part) + self._cost(others)) * (1 - 1e-6), (len(given), 1))
        # Load by load, since numpy is slow along a short last axis.
        for loads, limits, ours, theirs in zip(
            self._loads.T, self._limits.T, self._weights[given].T, returns.T.copy(), strict=True
        ):
            shifts = ours[:, None] - theirs
            gains -= _penalty(loads[part] - shifts, limits[part])
            gains -= _penalty(loads[others] + shifts, limits[others])
        if gains.max(initial=0.0) <= 0:
            return False
        row, column = np.unravel_index(gains.argmax(), gains.shape)
        other = others[column]
        self.parts[given[row]] = other
        if column >= len(gifts):
            self.parts[taken[column - len(gifts)]] = part
        shift = self._weights[given[row]] - returns[column]
        self._loads[part] -= shift
        self._loads[other] += shift
        return True


def _penalty(loads: Array, limits: Array) -> Array:
    return np.asarray(np.maximum(loads / limits - 1, 0.0) ** 2)
