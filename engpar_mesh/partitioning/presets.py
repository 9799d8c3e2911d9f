"""How hard to work: the settings that trade time for volume, for each `effort`."""

import math
from typing import Literal, NamedTuple

Effort = Literal["fast", "default", "strong"]


class Preset(NamedTuple):
    """One choice of all the settings."""

    first_cluster: int  #: vertices per cluster on the finest level
    cluster: int  #: and on the others
    starts: int  #: first partitions that a rank tries
    sweeps: int  #: per level, at most
    fruitless_moves: int  #: moves that a search makes past its best
    max_loss: float  #: the loss that it will bear, over its seed's edge weight
    widest_band: float  #: `balance` keeps to the boundaries if this share of the vertices will do
    flow_rounds: int = 0  #: rounds of minimum cuts between pairs of parts, per level, at most
    flow_depth: int = 0  #: the vertices that such a cut may move, over those on the border
    attempts: int = 1  #: whole partitions that are made, and then combined
    v_cycles: int = 0  #: cycles that coarsen and refine the best of them again
    flow_cycles: int = 0  #: the last so many of all those cycles have the flows


#: A small graph affords a longer search. Each effort has a preset for graphs of up to the first
#: number of pins and one from the second; between them the settings follow the logarithm.
_SMALL, _LARGE = 1e6, 3e7
PRESETS: dict[str, tuple[Preset, Preset]] = {
    "fast": (Preset(8, 4, 1, 1, 20, 0.4, 0.4), Preset(14, 4, 1, 1, 50, 0.22, 0.4)),
    "default": (Preset(5, 3, 8, 6, 60, 0.6, 0.0), Preset(8, 4, 2, 2, 60, 0.4, 0.5)),
    "strong": (
        Preset(5, 3, 6, 6, 60, 0.6, 0.0, 2, 4, 4, 3, 1),
        Preset(5, 3, 6, 4, 60, 0.6, 0.0, 2, 4, 2, 1, 1),
    ),
}


def preset_for(effort: str, n_pins: int) -> Preset:
    """The settings for a graph with so many pins in all."""
    way = math.log(min(max(n_pins, _SMALL), _LARGE) / _SMALL) / math.log(_LARGE / _SMALL)
    pairs = zip(*PRESETS[effort], strict=True)
    settings = ((small + way * (large - small), isinstance(small, int)) for small, large in pairs)
    return Preset._make(round(value) if is_whole else value for value, is_whole in settings)
