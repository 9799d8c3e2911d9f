"""What a partition should achieve, and how to tell the better of two."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array

_DIGITS = 11  # more than any tolerance has, fewer than rounding errors spoil


def imbalances(loads: Array, shares: Array) -> Array:
    """Per column, the largest load over its part's share of the total; 1 if there is no load."""
    totals = loads.sum(axis=0)
    fractions = loads / np.where(totals > 0, totals, 1.0)
    largest = (fractions / shares[:, None]).max(axis=0)
    return np.array([max(round(float(value), _DIGITS), 1.0) for value in largest])


class Score(NamedTuple):
    """Lower is better, field by field."""

    misses: tuple[float, ...]  #: per criterion, in priority order, by how much it is over
    empty_parts: int
    cost: float

    @property
    def met(self) -> bool:
        return not any(self.misses)


@dataclass(frozen=True)
class Goal:
    """Minimise volume + `migration_weight` * share moved, within each criterion's tolerance."""

    shares: Array
    criteria: tuple[tuple[tuple[int, ...], float], ...]
    n_columns: int
    whole_columns: tuple[int, ...]  #: those in which every load is a whole number
    migration_weight: float = 0.0
    n_firm: int = 0  #: so many of the first criteria may not be pushed over, even for a while

    @property
    def nparts(self) -> int:
        return len(self.shares)

    @cached_property
    def tolerances(self) -> Array:
        """Per load column; infinite if it is no criterion's."""
        tolerances = np.full(self.n_columns, np.inf)
        for columns, tolerance in self.criteria:
            tolerances[list(columns)] = tolerance
        return tolerances

    @property
    def columns(self) -> list[int]:
        """The criteria's load columns, in priority order."""
        return [column for columns, _ in self.criteria for column in columns]

    @property
    def firm_columns(self) -> list[int]:
        return [column for columns, _ in self.criteria[: self.n_firm] for column in columns]

    def up_to(self, criterion: int) -> Goal:
        """The goal of mending one criterion, firm on the earlier ones and blind to the later."""
        return replace(self, criteria=self.criteria[: criterion + 1], n_firm=criterion)

    def eased(self, criterion: int, misses: tuple[float, ...], factor: float) -> Goal:
        """The goal in which each later criterion may be so many times as uneven as it now is."""
        criteria = (
            (columns, 1 + factor * (limit + miss - 1) if number > criterion else limit)
            for number, ((columns, limit), miss) in enumerate(
                zip(self.criteria, misses, strict=True)
            )
        )
        return replace(self, criteria=tuple(criteria), n_firm=criterion)

    def tightened(self, fraction: float) -> Goal:
        """The same goal with only this fraction of each allowance."""
        criteria = ((columns, 1 + fraction * (limit - 1)) for columns, limit in self.criteria)
        return replace(self, criteria=tuple(criteria))

    def even_loads(self, loads: Array) -> Array:
        """Parts by columns, the loads of a perfect balance. Never zero."""
        totals = loads.sum(axis=0)
        return np.outer(self.shares, np.where(totals > 0, totals, 1.0))

    def score(self, loads: Array, sizes: Array, cost: float) -> Score:
        """Judge a partition with these loads and numbers of vertices."""
        worst = imbalances(loads, self.shares)
        misses = (max(worst[list(columns)].max() - limit, 0.0) for columns, limit in self.criteria)
        return Score(tuple(map(float, misses)), int(np.count_nonzero(sizes == 0)), cost)
