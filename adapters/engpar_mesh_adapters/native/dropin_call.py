"""What ParMETIS's and METIS's calls have in common: their types, and their goals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.native.dispatch import setting
from engpar_mesh_adapters.native.memory import store, view

if TYPE_CHECKING:
    from engpar_mesh.partitioning.api import PartitionResult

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

    comm: Comm
    idx: np.dtype[Any]
    real: np.dtype[Any]
    metis_minor: int

    def number(self, address: int, name: str, low: int = 0, high: int = 2**31 - 1) -> int:
        return as_integer(int(view(address, self.idx, name)), name, low, high)

    def integers(self, address: int, name: str, *shape: int) -> Array:
        return view(address, self.idx, name, *shape)

    def rows(
        self, pointers: int, entries: int, names: str, count: int, base: int
    ) -> tuple[Array, Array]:
        """A pair such as xadj and adjncy. A rank with no rows may pass NULL for both."""
        first, second = names.split()
        offsets = self.integers(pointers, first, count + 1) if count else np.array([base])
        if offsets[0] != base or (np.diff(offsets) < 0).any():
            raise InputError(f"{first} must start at {base}, as the numbering does, and never fall")
        return offsets, self.integers(entries, second, int(offsets[-1]) - base)

    def goals(
        self, nparts: int, ncon: int, used: int, tpwgts: int, tolerances: Array, seed: int
    ) -> Goals:
        """Of the `ncon` columns of targets and tolerances, the graph has weights for `used`."""
        count = self.number(nparts, "nparts", 1, 1 << 24)
        shares = (
            view(tpwgts, self.real, "tpwgts", count, ncon) if tpwgts else np.ones((count, ncon))
        )
        shares = shares[:, :used].astype(np.float64)
        if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.sum(axis=0).all()):
            raise InputError(f"tpwgts must have shares of each weight, not {listing(shares)}")
        if not (tolerances >= 1).all():
            raise InputError(f"ubvec must be at least 1, such as 1.05, not {listing(tolerances)}")
        names = np.flatnonzero(shares.any(axis=1))
        keywords = {
            "nparts": len(names),
            "targets": np.maximum(shares[names], _NEXT_TO_NOTHING),
            # In single precision, 1.05 is a little less.
            "priorities": {"vertices": tolerances[:used].astype(np.float64).round(6).tolist()},
            "seed": seed % 2**32,
            "effort": setting("ENGPAR_MESH_EFFORT") or "default",
        }
        return Goals(names, keywords)

    def report(self, result: "PartitionResult", objective: int) -> str:
        """Store the volume, which for a plain graph is its cut, and return the line for the log."""
        volume, loads = sum(result.report.volume.values()), result.report.imbalance["vertices"]
        store(objective, self.idx, min(round(volume), np.iinfo(self.idx).max))
        missed = f" (not met: {result.reason})" if result.reason else ""
        sizes = f"{len(result.report.pieces)} parts on {self.comm.size} ranks"
        return f"{sizes}, cut {volume:.0f}, imbalance {loads:.3f}{missed}"
