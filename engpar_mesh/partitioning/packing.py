"""The last resort for vertex weights: move and swap vertices between any two parts."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, run_starts
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh.partitioning.level import own_rng
from engpar_mesh.partitioning.standing import Standing

_SAMPLE_PER_PART = 48
_PARTNERS = 32
_MOST_STEPS = 20_000


def pack(standing: Standing, columns: list[int], rng: np.random.Generator) -> Array:
    """New labels with less overload in these columns. Every rank packs the same small sample."""
    level, goal = standing.level, standing.goal
    weights = level.vertices.weights[:, columns]
    chosen = _sample(standing, weights, own_rng(level.comm, rng))
    limits = (goal.even_loads(standing.loads) * goal.tolerances)[:, columns] * (1 - 1e-13)
    bins = _Bins(
        allgather_rows(level.comm, standing.parts[chosen]),
        allgather_rows(level.comm, weights[chosen]),
        standing.loads[:, columns],
        limits,
        standing.sizes.copy(),
    )
    bins.pack()
    first = level.comm.starts(len(chosen))[level.comm.rank]
    parts = standing.parts.copy()
    parts[chosen] = bins.parts[first : first + len(chosen)]
    return parts


def _sample(standing: Standing, weights: Array, rng: np.random.Generator) -> Array:
    """Some free vertices of each part, heavy ones likelier."""
    parts, totals = standing.parts, standing.level.comm.allreduce(weights.sum(axis=0))
    bulks = (weights / np.where(totals > 0, totals, 1.0)).sum(axis=1)
    free = np.flatnonzero((standing.level.vertices.fixed < 0) & (bulks > 0))
    free = free[np.lexsort((-bulks[free] / rng.exponential(size=len(free)), parts[free]))]
    places = np.arange(len(free))
    places -= np.maximum.accumulate(places * run_starts(parts[free]))
    held = np.bincount(parts, minlength=len(standing.sizes))
    quotas = _SAMPLE_PER_PART * held / np.maximum(standing.sizes, 1)
    return free[places < quotas[parts[free]]]


class _Bins:
    def __init__(
        self, parts: Array, weights: Array, loads: Array, limits: Array, sizes: Array
    ) -> None:
        self.parts, self._weights = parts, weights
        self._loads, self._limits, self._sizes = loads, limits, sizes

    def pack(self) -> None:
        """Relieve the most overloaded part, until none can be relieved."""
        everyone = np.arange(len(self._sizes))
        stuck, has_changed = np.zeros(len(everyone), bool), False
        for _ in range(_MOST_STEPS):
            costs = self._cost(everyone, self._loads) * ~stuck
            part = int(costs.argmax())
            if costs[part] > 0:
                stuck[part] = not self._relieve(part)
                has_changed |= not stuck[part]
            elif has_changed:
                stuck[:], has_changed = False, False
            else:
                return

    def _cost(self, parts: Array | int, loads: Array) -> Array:
        return np.asarray((np.maximum(loads / self._limits[parts] - 1, 0.0) ** 2).sum(axis=-1))

    def _relieve(self, part: int) -> bool:
        """Make the best exchange of one of the part's vertices for one, or none, of another's."""
        fullness = self._loads / self._limits
        partners = np.argsort(fullness[:, fullness[part].argmax()], kind="stable")[:_PARTNERS]
        partners = partners[partners != part]
        given, taken = (
            np.flatnonzero(self.parts == part),
            np.flatnonzero(np.isin(self.parts, partners)),
        )
        gifts = partners if self._sizes[part] > 1 else partners[:0]
        others = np.concatenate([gifts, self.parts[taken]])
        returns = np.vstack([np.zeros((len(gifts), fullness.shape[1])), self._weights[taken]])
        shifts = self._weights[given, None] - returns
        before = self._cost(part, self._loads[part]) + self._cost(others, self._loads[others])
        after = self._cost(part, self._loads[part] - shifts)
        after += self._cost(others, self._loads[others] + shifts)
        gains = before * (1 - 1e-6) - after
        if gains.max(initial=0.0) <= 0:
            return False
        row, column = np.unravel_index(gains.argmax(), gains.shape)
        other = others[column]
        self.parts[given[row]] = other
        if column >= len(gifts):
            self.parts[taken[column - len(gifts)]] = part
        else:
            self._sizes[[part, other]] += [-1, 1]
        self._loads[part] -= shifts[row, column]
        self._loads[other] += shifts[row, column]
        return True
