"""What a partition should achieve, and how to tell the better of two."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array

_DIGITS = 11  # more than any tolerance has, fewer than rounding errors spoil
#: The levels' weights are scaled to about 1, so a smaller total is only what the kernels add.
_NO_LOAD = 1e-100


def imbalances(loads: Array, shares: Array) -> Array:
    """Per column, the largest load over its part's share of the total; 1 if there is no load."""
    totals = loads.sum(axis=0)
    fractions = loads / np.where(totals > 0, totals, 1.0)
    largest = (fractions / shares).max(axis=0)
    return np.array([max(round(float(value), _DIGITS), 1.0) for value in largest])


class Score(NamedTuple):
    """Lower is better, field by field."""

    misses: tuple[float, ...]  #: per criterion, in priority order, by how much it is over
    strays: int  #: if the parts must be connected, their extra pieces; 0 until they are counted
    empty_parts: int
    node_volume: float
    cost: float

    @property
    def met(self) -> bool:
        return not any(self.misses)


@dataclass(frozen=True)
class Goal:
    """Minimise volume + `migration_weight` * share moved, within each criterion's tolerance."""

    shares: Array  #: parts by load columns; the first column's stand for the parts' sizes
    criteria: tuple[tuple[int, ...], ...]  #: the load columns of each, in priority order
    tolerances: Array  #: per load column; infinite if it is no criterion's
    whole_columns: tuple[int, ...]  #: those in which every load is a whole number
    migration_weight: float = 0.0
    stray_weight: float = 0.0  #: what a part's first stray piece costs, in choosing among starts
    is_eased: bool = False  #: whether a tolerance was out of reach, and has been raised
    n_firm: int = 0  #: so many of the first criteria may not be pushed over, even for a while
    node_size: int | None = None  #: parts to a node, if the volume between nodes comes first
    connected: tuple[int, ...] | None = None  #: the edge kinds through which a part is one piece

    @property
    def nparts(self) -> int:
        return len(self.shares)

    @property
    def n_columns(self) -> int:
        return len(self.tolerances)

    @property
    def columns(self) -> list[int]:
        """The criteria's load columns, in priority order."""
        return [column for columns in self.criteria for column in columns]

    @property
    def firm_columns(self) -> list[int]:
        return [column for columns in self.criteria[: self.n_firm] for column in columns]

    @cached_property
    def classes(self) -> Array:
        """A number per part, equal for those that have the same targets."""
        return np.unique(self.shares, axis=0, return_inverse=True)[1].ravel()

    def up_to(self, criterion: int) -> Goal:
        """The goal of enforcing one criterion, firm on the earlier ones and blind to the later."""
        tolerances = self.tolerances.copy()
        for columns in self.criteria[criterion + 1 :]:
            tolerances[list(columns)] = np.inf
        criteria = self.criteria[: criterion + 1]
        return replace(self, criteria=criteria, tolerances=tolerances, n_firm=criterion)

    def eased(self, criterion: int, misses: tuple[float, ...], factor: float) -> Goal:
        """The goal in which each later criterion may be so many times as uneven as it now is."""
        tolerances = self.tolerances.copy()
        for columns, miss in list(zip(self.criteria, misses, strict=True))[criterion + 1 :]:
            tolerances[list(columns)] = 1 + factor * (tolerances[list(columns)] + miss - 1)
        return replace(self, tolerances=tolerances, n_firm=criterion)

    def tightened(self, fraction: float) -> Goal:
        """The same goal with only this fraction of each allowance."""
        return replace(self, tolerances=1 + fraction * (self.tolerances - 1))

    def capacities(self, totals: Array) -> Array:
        """Parts by columns, the most that each may hold of these totals."""
        tolerances = np.minimum(self.tolerances, 2 / self.shares.min())
        most: Array = self.shares * totals * tolerances * (1 + 1e-13)
        most[:, self.whole_columns] = np.floor(most[:, self.whole_columns])
        return most

    def even_loads(self, loads: Array) -> Array:
        """Parts by columns, the loads of a perfect balance. Never zero."""
        totals = loads.sum(axis=0)
        return np.asarray(self.shares * np.where(totals > _NO_LOAD, totals, 1.0))

    def score(self, loads: Array, counts: Array, node_volume: float, cost: float) -> Score:
        """Judge a partition with these loads and numbers of vertices."""
        loads = loads * (loads.sum(axis=0) > _NO_LOAD)
        over = np.maximum(imbalances(loads, self.shares) - self.tolerances, 0.0)
        misses = tuple(float(over[list(columns)].max()) for columns in self.criteria)
        return Score(misses, 0, int(np.count_nonzero(counts == 0)), node_volume, cost)
