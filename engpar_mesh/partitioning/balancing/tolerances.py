"""The finest level, where the tolerances must hold exactly and not just be penalised."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing import tuning
from engpar_mesh.partitioning.balancing.chains import pass_along
from engpar_mesh.partitioning.balancing.greedy import pack_greedily
from engpar_mesh.partitioning.balancing.packing import pack
from engpar_mesh.partitioning.balancing.strays import strays_of
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.presets import Preset
from engpar_mesh.partitioning.refinement.flows.pairs import flow_rounds
from engpar_mesh.partitioning.refinement.refiner import Refiner


class Balancer:
    """Keeps the best partition that it sees on the way to the tolerances. Collective."""

    def __init__(self, level: Level, goal: Goal, preset: Preset, rng: np.random.Generator) -> None:
        self.level, self.goal, self._preset, self._rng = level, goal, preset, rng
        self.parts: Array = np.empty(0, np.int32)
        self.score = Score((np.inf,), 0, 0, np.inf, np.inf)
        self._refiner: Refiner

    def balance(self, parts: Array, multipliers: Array | None) -> None:
        """Refine these labels towards all the tolerances at once."""
        self._refiner = refiner = Refiner(self.level, self.goal, parts, self._rng, multipliers)
        self._refine(refiner)
        for _ in flow_rounds(refiner, self._preset, self._rng):
            self._note(refiner)
        self._press(refiner, self.score)

    def enforce(self) -> None:
        """Take the criteria that are still missed in their order, at any cost to later ones."""
        if self.score.met:
            return
        for criterion in range(len(self.goal.criteria)):
            if self.score.misses[criterion]:
                self._enforce(criterion)
        firm = replace(self.goal, n_firm=len(self.goal.criteria))
        self._refine(Refiner(self.level, firm, self.parts, self._rng))

    def connect(self) -> None:
        """Get rid of stray pieces, if the tolerances and the volume allow."""
        level, goal, worth = self.level, self.goal, tuning.WORTH_OF_CONNECTION
        strays = strays_of(level, goal, self.parts)
        budget = self.score._replace(
            node_volume=worth * self.score.node_volume,
            cost=worth * self.score.cost + goal.stray_weight * strays.scatter,
        )
        for _ in range(tuning.ABSORBING_ROUNDS):
            if (parts := strays.absorbed()) is None:
                return
            trial = Balancer(level, goal, self._preset._replace(sweeps=1), self._rng)
            self._refiner.reassign(parts)
            trial._note(self._refiner)
            if not trial._relieve(self._refiner):
                trial._press(self._refiner, budget)
            if trial.score > budget:
                return
            strays = strays_of(level, goal, trial.parts)
            cost = trial.score.cost + goal.stray_weight * strays.scatter
            if trial.score._replace(cost=cost) <= budget:
                self.parts, self.score = trial.parts, trial.score

    def _note(self, state: State) -> None:
        score = self.goal.score(state.loads, state.counts, state.node_volume, state.cost())
        if score < self.score:
            self.parts, self.score = state.parts.copy(), score

    def _refine(self, refiner: Refiner) -> None:
        self._note(refiner)
        for _ in refiner.sweeps(self._preset):
            self._note(refiner)

    def _balance(self, goal: Goal, parts: Array) -> None:
        refiner = Refiner(self.level, goal, parts, self._rng)
        self._refine(refiner)
        self._press(refiner)

    def _press(self, refiner: Refiner, to_beat: Score | None = None) -> None:
        """Make overload dearer for as long as that helps, and `to_beat` is within reach."""
        goal, least, in_vain = refiner.goal, np.inf, 0
        grain = max(goal.nparts / self.level.n_global, refiner.margin)
        ceiling, cost = np.inf, np.inf
        if to_beat and to_beat.met and not to_beat.empty_parts and goal.node_size is None:
            ceiling = to_beat.cost
        for cycle in range(tuning.MOST_CYCLES):
            if self._relieve(refiner):
                break
            if ceiling < np.inf:
                cost, last_cost = refiner.cost(), cost
                if cost - tuning.CYCLES_OF_HOPE * max(last_cost - cost, 0.0) > ceiling:
                    return
            overload = refiner.overload()
            least, in_vain = (
                (overload, 0) if overload < tuning.PROGRESS * least else (least, in_vain + 1)
            )
            if in_vain > tuning.MOST_CYCLES_IN_VAIN:
                break
            refiner.margin += tuning.MARGIN_STEP * grain
            refiner.penalty_factor = min(2.0 ** (cycle + 1), tuning.HIGHEST_PENALTY_FACTOR)
            for _ in range(tuning.SWEEPS_PER_CYCLE * min(self.level.comm.size, 2)):
                refiner.sweep(self._preset)
                self._note(refiner)
        if not refiner.score().met:
            for _ in pass_along(refiner, self._preset):
                self._note(refiner)

    def _relieve(self, refiner: Refiner) -> bool:
        """Whether the last of the overload could be passed to neighbours with room."""
        for step in range(tuning.RELIEF_STEPS):
            if refiner.score().met:
                return True
            for _ in range(min(self.level.comm.size, 2)):
                refiner.relieve(self._preset, tuning.RELIEF_GROWTH ** (step + 1))
                self._note(refiner)
        return refiner.score().met

    def _enforce(self, criterion: int) -> None:
        stage, misses = self.goal.up_to(criterion), self.score.misses
        # Later criteria give way by degrees, since what they lose is hard to win back.
        for factor in tuning.EASINGS if criterion + 1 < len(misses) else ():
            self._balance(self.goal.eased(criterion, misses, factor), self.parts)
            if not self.score.misses[criterion]:
                return
        if len(self.goal.criteria) > 1:
            self._balance(stage, self.parts)
        for _ in range(tuning.PACKING_ROUNDS):
            before = self.score.misses[criterion]
            if not before:
                return
            packed = pack(State(self.level, stage, self.parts), self._rng)
            # A packed vertex also gives its new part a border, through which more can follow.
            self._balance(stage, packed)
            if self.score.misses[criterion] > tuning.PACKING_PROGRESS * before:
                break
        columns = list(stage.criteria[-1])
        if self.score.misses[criterion] and columns[0] >= self.level.n_kinds:
            greedy = pack_greedily(State(self.level, stage, self.parts), columns)
            if greedy is not None:
                self._balance(replace(stage, n_firm=criterion + 1), greedy)
