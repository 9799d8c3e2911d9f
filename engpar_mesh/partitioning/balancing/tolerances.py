"""The finest level, where the tolerances must hold exactly and not just be priced."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing.packing import pack
from engpar_mesh.partitioning.balancing.strays import absorb_strays
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.hypergraph.state import Standing
from engpar_mesh.partitioning.presets import Effort
from engpar_mesh.partitioning.refinement.refiner import MARGIN, Refiner

_MOST_CYCLES, _MOST_CYCLES_IN_VAIN = 12, 3
_SWEEPS_PER_CYCLE = 4
_HIGHEST_PRESSURE = 16.0
_MARGIN_STEP = 0.3  # of an average vertex's share of a part
_RELIEF_STEPS = 5
_EASINGS = (1.2, 1.5, 2.0, 3.0)
_PACKING_ROUNDS = 4
_ABSORBING_ROUNDS = 3
_WORTH_OF_CONNECTION = 1.03  # the volume that a partition may grow by to lose its stray pieces


class Finisher:
    """Keeps the best partition that it sees on the way to the tolerances. Collective."""

    def __init__(self, level: Level, goal: Goal, effort: Effort, rng: np.random.Generator) -> None:
        self._level, self._goal, self._effort, self._rng = level, goal, effort, rng
        self.parts: Array = np.empty(0, np.int32)
        self.score = Score((np.inf,), 0, np.inf)
        self._prices: Array | None = None

    def press(self, parts: Array, prices: Array | None) -> None:
        """Refine these labels towards all the tolerances at once."""
        self._prices = self._press(self._goal, parts, prices)

    def mend(self) -> None:
        """Take the criteria that are still missed in their order, at any cost to later ones."""
        if self.score.met:
            return
        for criterion in range(len(self._goal.criteria)):
            if self.score.misses[criterion]:
                self._mend(criterion)
        firm = replace(self._goal, n_firm=len(self._goal.criteria))
        self._refine(Refiner(self._level, firm, self.parts, self._rng))

    def connect(self) -> None:
        """Get rid of stray pieces, if the tolerances and the volume allow."""
        level, budget = self._level, self.score.cost * _WORTH_OF_CONNECTION
        for _ in range(_ABSORBING_ROUNDS):
            parts = absorb_strays(level, level.halo.extend(self.parts), self._goal.nparts)
            if parts is None:
                return
            trial = Finisher(level, self._goal, self._effort._replace(sweeps=1), self._rng)
            trial.press(parts, self._prices)
            if trial.score > self.score._replace(cost=budget):
                return
            self.parts, self.score = trial.parts, trial.score

    def _note(self, standing: Standing) -> None:
        score = self._goal.score(standing.loads, standing.sizes, standing.cost())
        if score < self.score:
            self.parts, self.score = standing.parts.copy(), score

    def _refine(self, refiner: Refiner) -> None:
        self._note(refiner)
        for _ in refiner.sweeps(self._effort):
            self._note(refiner)

    def _press(self, goal: Goal, parts: Array, prices: Array | None) -> Array:
        """Refine, then make overload dearer for as long as that helps. Returns the prices."""
        refiner = Refiner(self._level, goal, parts, self._rng, prices)
        self._refine(refiner)
        prices, least, in_vain = refiner.prices, np.inf, 0
        grain = max(goal.nparts / self._level.n_global, MARGIN)
        for cycle in range(_MOST_CYCLES):
            if self._relieve(refiner):
                break
            overload = refiner.overload()
            least, in_vain = (overload, 0) if overload < 0.9 * least else (least, in_vain + 1)
            if in_vain > _MOST_CYCLES_IN_VAIN:
                break
            refiner.margin += _MARGIN_STEP * grain
            refiner.pressure = min(2.0 ** (cycle + 1), _HIGHEST_PRESSURE)
            for _ in range(_SWEEPS_PER_CYCLE * min(self._level.comm.size, 2)):
                refiner.sweep(self._effort)
                self._note(refiner)
        return prices

    def _relieve(self, refiner: Refiner) -> bool:
        """Whether the last of the overload could be passed to neighbours with room."""
        for step in range(_RELIEF_STEPS):
            if refiner.score().met:
                return True
            for _ in range(min(self._level.comm.size, 2)):
                refiner.relieve(self._effort, 5.0 ** (step + 1))
                self._note(refiner)
        return refiner.score().met

    def _mend(self, criterion: int) -> None:
        stage, misses = self._goal.up_to(criterion), self.score.misses
        # Later criteria give way by degrees, since what they lose is hard to win back.
        for factor in _EASINGS if criterion + 1 < len(misses) else ():
            self._press(self._goal.eased(criterion, misses, factor), self.parts, None)
            if not self.score.misses[criterion]:
                return
        if len(self._goal.criteria) > 1:
            self._press(stage, self.parts, None)
        for _ in range(_PACKING_ROUNDS):
            before = self.score.misses[criterion]
            if not before:
                return
            packed = pack(Standing(self._level, stage, self.parts), self._rng)
            # A packed vertex also gives its new part a border, through which more can follow.
            self._press(stage, packed, None)
            if self.score.misses[criterion] > 0.95 * before:
                return
