"""Which arrays of a written mesh are whose data and sets, and in what form they are to come back.

VTK has no faces, booleans, complex numbers or shapes, so this goes into the field data as JSON.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.files.formats.vtk.reader import GHOST_MARKS
from engpar_mesh_adapters.mesh.periodic import PAIR_LABELS
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS, SET_PREFIX
from engpar_mesh_adapters.model.mesh import FILE_ORDER, PART

MANIFEST = "engpar_mesh:manifest"
#: The arrays that we add, or that a reader acts on. Users' data of these names is stored aside.
RESERVED = (POINT_IDS, CELL_IDS, PART, FILE_ORDER, PAIR_LABELS, *GHOST_MARKS)
_VERSION = 1


class Entry(NamedTuple):
    kind: str
    name: str
    stored: str
    dtype: str
    shape: list[int]

    def restored(self, values: Array) -> Array:
        """From the stored array, or from a table of its numbers."""
        dtype = np.dtype(self.dtype)
        if values.size != len(values) * math.prod(self.shape) * self._parts(values):
            raise InputError(f"the array {self.stored!r} no longer has rows of shape {self.shape}")
        if self._parts(values) == 2:
            values = np.ascontiguousarray(values).view(dtype.newbyteorder("="))
        return values.astype(dtype, copy=False).reshape(len(values), *self.shape)

    def _parts(self, values: Array) -> int:
        return 2 if np.dtype(self.dtype).kind == "c" != values.dtype.kind else 1


@dataclass
class Manifest:
    """Without a width, it stands for a mesh that has none."""

    width: int | None = None
    data: list[Entry] = field(default_factory=list)
    #: Pairs of a kind and a name.
    sets: list[list[str]] = field(default_factory=list)

    def add(self, kind: str, name: str, values: Array) -> str:
        """Returns the name to store it under. Cells, faces and edges share an array if they can."""
        entry = Entry(kind, name, name, values.dtype.str, list(values.shape[1:]))
        rivals = [one for one in self.data if (one.kind == "points") == (kind == "points")]
        while (
            entry.stored in RESERVED
            or entry.stored.startswith(SET_PREFIX)
            or any(one.stored == entry.stored and one[1:] != entry[1:] for one in rivals)
        ):
            entry = entry._replace(stored=f"{kind}:{entry.stored}")
        self.data.append(entry)
        return entry.stored

    def names_kind(self, kind: str) -> bool:
        return any(entry[0] == kind for entry in (*self.data, *self.sets))

    def as_field_data(self) -> dict[str, Array]:
        text = json.dumps(asdict(self) | {"version": _VERSION})
        return {MANIFEST: np.frombuffer(text.encode(), np.uint8)}

    @staticmethod
    def of(field_data: Mapping[str, Any]) -> Manifest:
        if MANIFEST not in field_data:
            return Manifest()
        try:
            found = json.loads(np.asarray(field_data[MANIFEST], np.uint8).tobytes())
            if found["version"] > _VERSION:
                raise InputError("a later version of engpar-mesh wrote this mesh; upgrade")
            data = [Entry(*entry) for entry in found["data"]]
            for entry in data:
                np.empty((0, *entry.shape), entry.dtype)
            return Manifest(int(found["width"]), data, [[str(a), str(b)] for a, b in found["sets"]])
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"the field data {MANIFEST!r} cannot be used: {error}") from error
