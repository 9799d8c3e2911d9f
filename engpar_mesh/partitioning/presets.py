"""How hard to work. A small graph affords a longer search for the last few per cent of volume."""

from typing import NamedTuple

from engpar_mesh.parallel.comm import Comm

_MOST_PINS_SEARCHED_THOROUGHLY = 3_000_000


class Effort(NamedTuple):
    """The settings that trade time for volume."""

    first_cluster: int  #: vertices per cluster on the finest level
    cluster: int  #: and on the others
    start_budget: int  #: coarsest vertices that a rank may spend on trying different starts
    sweeps: int  #: per level, at most
    patience: int  #: moves that a search makes past its best
    depth: float  #: the loss that it will bear, over its seed's edge weight
    narrows: bool  #: whether `balance` may keep to a band round the boundaries


_THOROUGH = Effort(5, 3, start_budget=20_000, sweeps=8, patience=30, depth=0.6, narrows=False)
_QUICK = Effort(8, 4, start_budget=5_000, sweeps=1, patience=20, depth=0.4, narrows=True)


def effort_for(comm: Comm, n_pins: int) -> Effort:
    """The effort for a graph of which this rank holds so many pins. Collective."""
    return _THOROUGH if comm.total(n_pins) <= _MOST_PINS_SEARCHED_THOROUGHLY else _QUICK
