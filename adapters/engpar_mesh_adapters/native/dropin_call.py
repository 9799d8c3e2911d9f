"""What the drop-ins' calls have in common: their types, their goals, and the log."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

import engpar_mesh as em
from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.native.dispatch import setting
from engpar_mesh_adapters.native.host import say
from engpar_mesh_adapters.native.memory import store, view

if TYPE_CHECKING:
    from engpar_mesh.partitioning.api import PartitionResult

REBUILD = "run `engpar-mesh build-native PREFIX --metis-header PATH` with the program's metis.h"

#: How far from 1 METIS lets the sum of the targets be.
_SLACK_OF_TARGETS = 0.0101
#: A tolerance above this may be the low half of a double.
_HIGHEST_LIKELY_TOLERANCE = 1000
#: The share that stands for none, in one weight of a part that has some of the others.
_NEXT_TO_NOTHING = 1e-9


@dataclass
class Goals:
    """A part whose targets are all zero gets nothing, so it is left out of the search."""

    names: Array
    keywords: dict[str, Any]

    def labels_of(self, parts: Array) -> Array:
        """Our labels for the caller's. Those of parts that do not exist are dealt round."""
        places = self.names.searchsorted(parts).clip(max=len(self.names) - 1)
        return np.where(self.names[places] == parts, places, parts % len(self.names))


@dataclass
class Call:
    """Reading arguments is local."""

    name: str
    idx: np.dtype[Any]
    comm: Comm = field(default_factory=Comm, kw_only=True)
    _began: float = field(default_factory=time.perf_counter, init=False)

    def integers(self, address: int, name: str, *shape: int) -> Array:
        return view(address, self.idx, name, *shape)

    def report(self, result: PartitionResult, objective: int = 0) -> str:
        """Store the volume, which for a plain graph is its cut, and return the line for the log."""
        volume = int(sum(result.report.volume.values()))
        store(objective, self.idx, min(volume, np.iinfo(self.idx).max))
        missed = f" (not met: {result.reason})" if result.reason else ""
        sizes = f"{result.nparts} parts on {self.comm.size} ranks"
        return f"{sizes}, cut {volume}, imbalance {result.report.imbalance['vertices']:.3f}{missed}"

    def log(self, outcome: str, is_timed: bool = True) -> None:
        if self.comm.rank == 0 and setting("ENGPAR_MESH_LOG") not in (None, "", "0"):
            took = f", in {time.perf_counter() - self._began:.2f} s" if is_timed else ""
            say(f"engpar-mesh: {self.name}: {outcome}{took}", is_error=True)

    def print_error(self, error: Exception) -> None:
        """Once, if all ranks have it."""
        if self.comm.rank == 0 or isinstance(error, MemoryError):
            say(f"engpar-mesh: {self.name}: error: {str(error) or 'out of memory'}", is_error=True)


def goal_keywords(tolerances: list[float], seed: int) -> dict[str, Any]:
    """For `partition` and `balance`. The originals balance only the vertices."""
    effort = setting("ENGPAR_MESH_EFFORT") or "default"
    return {"priorities": {"vertices": tolerances}, "seed": seed % 2**32, "effort": effort}


def migration_cost(g: em.Graph, start: Array, nparts: int, sizes: Array, price: float) -> float:
    """What makes `balance` minimise the cut + `price` * the sizes moved. Collective."""
    cut = em.evaluate(g, start, nparts).cut["edges"]
    return price * float(Comm.of(g.comm).allreduce(sizes.sum(dtype=np.float64))) / max(cut, 1.0)


@dataclass
class MetisCall(Call):
    """The types and options are those of the build, which may not be the program's."""

    real: np.dtype[Any]
    metis_options: dict[str, int]
    #: A `dlopen` handle on the caller and the libraries that it links with, or 0.
    scope: int

    def other_width(self, fault: object, of_reals: bool = False) -> InputError:
        """The error for a fault that a program with other types would show."""
        name, dtype = ("real_t", self.real) if of_reals else ("idx_t", self.idx)
        bits = 8 * dtype.itemsize
        return InputError(f"{fault}; if the program's {name} has not {bits} bits, {REBUILD}")

    def number(self, address: int, name: str, low: int = 0, high: int = MAX_LOCAL) -> int:
        value = int(view(address, self.idx, name))
        if abs(value) > MAX_LOCAL:
            raise self.other_width(f"{name} is {value}, which is past the limit of {high}")
        return as_integer(value, name, low, high)

    def rows(
        self, pointers: int, entries: int, names: str, count: int, base: int
    ) -> tuple[Array, Array]:
        """A pair such as xadj and adjncy. A rank with no rows may pass NULL for both."""
        first, second = names.split()
        offsets = self.integers(pointers, first, count + 1) if count else np.array([base])
        # Of an array with narrower integers, only the first half is there to read.
        is_wide = offsets[: (count + 1) // 2].max(initial=0) > MAX_LOCAL
        if offsets[0] != base or is_wide or (offsets[1:] < offsets[:-1]).any():
            raise self.other_width(
                f"{first} must start at {base}, as the numbering does, and never fall"
            )
        return offsets, self.integers(entries, second, int(offsets[-1]) - base)

    def tolerances(self, ubvec: int, ncon: int) -> Array:
        values = view(ubvec, self.real, "ubvec", ncon)
        is_half = values[0] > _HIGHEST_LIKELY_TOLERANCE and 1 <= view(ubvec, np.float64, "") <= 2
        if is_half or not (values >= 1).all():
            fault = f"ubvec must be at least 1, such as 1.05, not {listing(values)}"
            raise self.other_width(fault, of_reals=True)
        return values.astype(np.float64).round(6)  # in single precision, 1.05 is a little less

    def goals(
        self, nparts: int, ncon: int, used: int, tpwgts: int, tolerances: Array, seed: int
    ) -> Goals:
        """Of the `ncon` columns of targets and tolerances, the graph has weights for `used`."""
        count = self.number(nparts, "nparts", 1, 1 << 24)
        shares = np.full((count, used), 1 / count)
        if tpwgts:
            shares = view(tpwgts, self.real, "tpwgts", count, ncon)[:, :used]
        if not (((shares >= 0) & (shares <= 2)).all() and _add_up_to_one(shares)):
            fault = (
                f"tpwgts must have shares of each weight that add up to 1, not {listing(shares)}"
            )
            raise self.other_width(fault, of_reals=True)
        names = np.flatnonzero(shares.any(axis=1))
        targets = np.maximum(shares[names].astype(np.float64), _NEXT_TO_NOTHING)
        keywords = goal_keywords(tolerances[:used].tolist(), seed)
        return Goals(names, keywords | {"nparts": len(names), "targets": targets})


def _add_up_to_one(shares: Array) -> bool:
    return bool((abs(shares.sum(axis=0, dtype=np.float64) - 1) <= _SLACK_OF_TARGETS).all())
