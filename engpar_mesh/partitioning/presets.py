"""How hard to work. A small graph affords a longer search for the last few per cent of volume."""

from typing import NamedTuple

from engpar_mesh.parallel.comm import Comm

_MOST_PINS_SEARCHED_THOROUGHLY = 3_000_000


class Preset(NamedTuple):
    """The settings that trade time for volume."""

    first_cluster: int  #: vertices per cluster on the finest level
    cluster: int  #: and on the others
    start_budget: int  #: coarsest vertices that a rank may spend on trying different starts
    sweeps: int  #: per level, at most
    fruitless_moves: int  #: moves that a search makes past its best
    max_loss: float  #: the loss that it will bear, over its seed's edge weight
    uses_band: bool  #: whether `balance` may keep to a band round the boundaries


_THOROUGH = Preset(
    5, 3, start_budget=20_000, sweeps=8, fruitless_moves=30, max_loss=0.6, uses_band=False
)
_QUICK = Preset(
    8, 4, start_budget=5_000, sweeps=1, fruitless_moves=20, max_loss=0.4, uses_band=True
)


def preset_for(comm: Comm, n_pins: int) -> Preset:
    """The preset for a graph of which this rank holds so many pins. Collective."""
    return _THOROUGH if comm.total(n_pins) <= _MOST_PINS_SEARCHED_THOROUGHLY else _QUICK
