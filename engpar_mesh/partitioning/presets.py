"""How hard to work: the settings that trade time for volume, for each `effort`."""

import math
from typing import Literal, NamedTuple

Effort = Literal["fast", "default", "strong"]


class Preset(NamedTuple):
    """One choice of all the settings."""

    first_cluster: int  #: vertices per cluster on the finest level
    cluster: int  #: and on the others
    starts: int  #: first partitions that a rank tries, at most
    tries: int  #: seeds that each of their bisections grows from
    sweeps: int  #: per level, at most
    fruitless_moves: int  #: moves that a search makes past its best
    max_loss: float  #: the loss that it will bear, over its seed's edge weight
    widest_band: float  #: `balance` keeps to the boundaries if this share of the vertices will do
    attempts: int = 1  #: whole partitions that are made, and then combined
    v_cycles: int = 0  #: cycles that coarsen and refine the best of them again
    refiners: tuple[str, ...] = ("fm", "rebalance", "connect")  #: run in turn on every level


_WITH_FLOWS = ("fm", "flows", "rebalance", "connect")
#: A small graph affords a longer search. Each effort has a preset for graphs of up to the first
#: number of pins and one from the second; between them the settings follow the logarithm.
_SMALL, _LARGE = 1e6, 3e7
PRESETS: dict[str, tuple[Preset, Preset]] = {
    "fast": (Preset(8, 4, 1, 3, 1, 20, 0.4, 0.4), Preset(14, 4, 1, 3, 1, 50, 0.22, 0.4)),
    "default": (Preset(5, 3, 8, 4, 6, 60, 0.6, 0.0), Preset(8, 4, 2, 4, 2, 60, 0.4, 0.5)),
    "strong": (
        Preset(5, 3, 6, 4, 6, 60, 0.6, 0.0, 4, 3, _WITH_FLOWS),
        Preset(5, 3, 6, 4, 4, 60, 0.6, 0.0, 2, 1, _WITH_FLOWS),
    ),
}


def preset_for(effort: str, n_pins: int) -> Preset:
    """The settings for a graph with so many pins in all."""
    way = math.log(min(max(n_pins, _SMALL), _LARGE) / _SMALL) / math.log(_LARGE / _SMALL)
    small, large = PRESETS[effort]
    pairs = zip(small[:-1], large[:-1], strict=True)
    settings = ((low + way * (high - low), isinstance(low, int)) for low, high in pairs)
    return Preset._make(
        [*(round(x) if is_whole else x for x, is_whole in settings), small.refiners]
    )
