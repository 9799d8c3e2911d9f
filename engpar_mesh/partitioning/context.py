"""What every step of one call shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engpar_mesh.partitioning.presets import Preset

Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Context:
    """`rng` is in the same state on all ranks."""

    preset: Preset
    rng: np.random.Generator
    progress: Progress

    def using(self, **settings: Any) -> Context:
        """With other values for some of the preset's settings."""
        return replace(self, preset=self.preset._replace(**settings))

    def quiet(self) -> Context:
        """For a step within a step, whose progress would run backwards."""
        return replace(self, progress=lambda *_: None)

    def step(self, number: int, count: int) -> Context:
        """For one of so many steps, each of which reports its progress from 0 to 1."""
        return replace(
            self, progress=lambda stage, done: self.progress(stage, (number + done) / count)
        )
