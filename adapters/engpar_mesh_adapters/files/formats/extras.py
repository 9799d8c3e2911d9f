"""What Gmsh and MED files have no place for, as JSON that other programs pass over.

That is the field data, the cells' order, empty sets, the types and shapes of data, and the names
that had to be changed. Both formats store all data as 64-bit reals.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engpar_mesh.parallel.arrays import Array, is_increasing
from engpar_mesh_adapters.files.building.slices import cells_at
from engpar_mesh_adapters.files.support.containers import library_errors
from engpar_mesh_adapters.files.support.numbers import narrowed, whole
from engpar_mesh_adapters.files.support.ranks import ALONE, Ranks
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.support.storable import as_table, field_arrays, in_space
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.encoding import PAIR_TABLES
from engpar_mesh_adapters.model.mesh import LocalMesh

Extras = dict[str, Any]

#: Cell data: each cell's place in the mesh, where the file has them in another order.
POSITION = "engpar_mesh:position"
#: For `library_errors`, round code that takes the extras to be as they were written.
DAMAGED = "what engpar-mesh added to it is damaged"
_VERSION = 1
_POINTS_SUMMED = 1000
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class NameRules:
    """What a format allows in a name."""

    #: A regular expression.
    forbidden: str
    most_bytes: int

    def stored(self, names: Iterable[str]) -> dict[str, str]:
        """For each name, itself or else the nearest that is allowed and not taken."""
        stored = {name: self._nearest(name, "") for name in names}
        taken = {name for name, nearest in stored.items() if nearest == name}
        for name in [name for name in stored if name not in taken]:
            number = 1
            while stored[name] in taken:
                stored[name] = self._nearest(name, f"~{(number := number + 1)}")
            taken.add(stored[name])
        return stored

    def _nearest(self, name: str, ending: str) -> str:
        if not isinstance(name, str) or not name.isprintable():
            raise BadFile(f"the name {name!r} is not printable text; rename it")
        text = re.sub(self.forbidden, "_", name).encode()[: self.most_bytes - len(ending)]
        return (text.decode(errors="ignore").strip() or "_") + ending


def check_reals(mesh: LocalMesh, file_format: str) -> None:
    """Refuse data that reals cannot hold."""
    for name, values in (*mesh.point_data.items(), *mesh.cell_data.items()):
        table = as_table(name, values)
        ends = table.min(initial=0), table.max(initial=0)
        if table.dtype.kind != "f" and max(abs(int(end)) for end in ends) > _LARGEST_EXACT:
            raise BadFile(
                f"{file_format} stores data as reals, and {name!r} has integers above 2^53; "
                "write .vtu instead"
            )


def set_aside(
    mesh: LocalMesh, order: Array, data_names: NameRules, rising: str | None = None
) -> tuple[LocalMesh, Extras]:
    """An encoded mesh with tables under names that the format allows; and its extras.

    The file will have the cells at the positions `order`. `rising` names cell data that the reader
    gives, and that rises with the position.
    """
    extras: Extras = {"version": _VERSION, "checksum": _checksum(mesh, ALONE), "order_by": rising}
    cell_data = mesh.cell_data
    if not rising and not is_increasing(order):
        extras["order_by"], cell_data = POSITION, cell_data | {POSITION: np.arange(mesh.n_cells)}
    # Points and cells share one list of names in MED, so the second of a name gets a prefix.
    cell_names = {name: f"cells:{name}" if name in mesh.point_data else name for name in cell_data}
    stored = data_names.stored([*mesh.point_data, *cell_names.values()])
    tables: dict[str, dict[str, Array]] = {"point_data": {}, "cell_data": {}}
    for kind, data in (("point_data", mesh.point_data), ("cell_data", cell_data)):
        extras[kind] = {}
        for name, values in data.items():
            key = stored[cell_names[name] if kind == "cell_data" else name]
            tables[kind][key] = as_table(name, values)
            extras[kind][key] = [name, values.dtype.str, values.shape[1:]]
    extras["field_data"] = {name: packed(values) for name, values in field_arrays(mesh).items()}
    return replace(mesh, point_data=tables["point_data"], cell_data=tables["cell_data"]), extras


def as_text(extras: Extras) -> bytes:
    """In short lines, none of which Gmsh could take for the start or the end of a section."""
    text = json.dumps(extras).replace("$", "\\u0024").encode()
    return b"\n".join(text[start : start + 100] for start in range(0, len(text), 100))


def from_text(text: bytes, mesh: LocalMesh, ranks: Ranks = ALONE) -> Extras | None:
    """None if another program has since changed the points, and passed the text on."""
    checksum = _checksum(mesh, ranks)
    with library_errors(DAMAGED):
        extras: Extras = json.loads(re.sub(rb"[\r\n]", b"", text))
        if extras["version"] > _VERSION:
            raise BadFile("a later version of engpar-mesh wrote this file; upgrade")
        return extras if extras["checksum"] == checksum else None


def restored(mesh: LocalMesh, extras: Extras, ranks: Ranks = ALONE) -> LocalMesh:
    """Undo `set_aside`. What another program has added to the file stays."""
    with library_errors(DAMAGED):
        fields = {name: unpacked(*entry) for name, entry in extras["field_data"].items()}
        for name in fields.keys() & set(PAIR_TABLES):
            fields[name] = fields[name][ranks.even(len(fields[name])).rows]
        mesh = replace(
            mesh,
            point_data=_restored_data(mesh.point_data, extras["point_data"]),
            cell_data=_restored_data(mesh.cell_data, extras["cell_data"]),
            field_data=mesh.field_data | fields,
        )
        keys = mesh.cell_data.get(extras["order_by"])
        mesh.cell_data.pop(POSITION, None)
        keys = None if keys is None else whole(keys.reshape(mesh.n_cells), "the cells' order")
    if keys is None or ranks.are_sorted(keys):
        return mesh
    return cells_at(ranks, mesh, ranks.places(keys))


def renamed_sets(sets: dict[str, Array], stored: dict[str, str]) -> dict[str, Array]:
    """The sets under their own names, given what each is stored as. An absent one is empty."""
    others = {name: rows for name, rows in sets.items() if name not in set(stored.values())}
    return {name: sets.get(key, joined([])) for name, key in stored.items()} | others


def _checksum(mesh: LocalMesh, ranks: Ranks) -> list[int]:
    points = ranks.slab(len(mesh.points))
    first = in_space(ranks.gathered(mesh.points[: max(_POINTS_SUMMED - points.first, 0)]))
    return [points.total, zlib.crc32(first.astype("<f8").tobytes())]


def packed(values: Array) -> list[Any]:
    return [values.dtype.str, values.shape, base64.b64encode(values.tobytes()).decode()]


def unpacked(dtype: str, shape: list[int], text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), _number_type(dtype)).reshape(shape).copy()


def _restored_data(data: dict[str, Array], entries: dict[str, Any]) -> dict[str, Array]:
    """Gmsh leaves the data behind when it saves a mesh, so some may be absent."""
    ours = {
        name: narrowed(data[key], _number_type(dtype), repr(name)).reshape(len(data[key]), *shape)
        for key, (name, dtype, shape) in entries.items()
        if key in data
    }
    return {name: values for name, values in data.items() if name not in entries} | ours


def _number_type(text: str) -> np.dtype:
    if not re.fullmatch(r"[<>|][biuf]\d+", text):
        raise ValueError(f"{text!r} is no type of number")
    return np.dtype(text)
