"""How hard to work. A small graph affords a longer search for the last few per cent of volume."""

from typing import NamedTuple

from engpar_mesh.parallel.comm import Comm
from engpar_mesh.partitioning.tune import T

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


def effort_for(comm: Comm, n_pins: int) -> Effort:
    """The effort for a graph of which this rank holds so many pins. Collective."""
    THOROUGH = Effort(T.size0, T.size, T.budget, T.sweeps, T.pat, T.depth, narrows=False)
    QUICK = Effort(T.qsize0, T.qsize, T.qbudget, T.qsweeps, T.qpat, T.qdepth, narrows=T.band)
    return THOROUGH if comm.total(n_pins) <= _MOST_PINS_SEARCHED_THOROUGHLY else QUICK
