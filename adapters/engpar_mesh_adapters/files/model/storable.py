"""Points, data and sets in the plain forms that any format can store."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.model.contents import Contents, in_3d
from engpar_mesh_adapters.files.support.source import BadFile

SET_PREFIX = "set:"
TAGS = ("gmsh:physical", "su2:tag")


def with_sets_as_data(contents: Contents) -> Contents:
    """For formats that have no sets: a flag "set:NAME" for each that no array of tags shows."""

    def flags(sets: dict[str, Array], count: int) -> dict[str, Array]:
        return {
            SET_PREFIX + name: (np.bincount(members, minlength=count) > 0).astype(np.uint8)
            for name, members in sets.items()
        }

    tags = [contents.cell_data[name] for name in TAGS if name in contents.cell_data]
    untagged = {
        name: members
        for name, members in contents.cell_sets.items()
        if not any((values[members] == group_tag(contents, name)).all() for values in tags)
    }
    return replace(
        contents,
        point_data=contents.point_data | flags(contents.point_sets, len(contents.points)),
        cell_data=contents.cell_data | flags(untagged, contents.n_cells),
        point_sets={},
        cell_sets={},
    )


def group_tag(contents: Contents, name: str) -> int | None:
    """The number of the physical group or marker of this name."""
    entry = np.asarray(contents.field_data.get(name, ()))
    if entry.shape == (2,) and entry.dtype.kind in "iu":
        return int(entry[0])
    kind, _, number = name.rpartition(":")
    return int(number) if kind.startswith("physical:") and number.isdecimal() else None


def as_table(name: str, values: Array) -> Array:
    """Data as plain numbers in one or more columns, under a name that any format can hold."""
    if not isinstance(name, str) or not name.isprintable():
        raise BadFile(f"the data name {name!r} is not printable text; rename it")
    if values.dtype.kind not in "biuf":
        raise BadFile(f"the data {name!r} holds {values.dtype}, not real numbers; remove it")
    kind, size = values.dtype.kind, values.dtype.itemsize
    dtype = {"b": "u1", "f": "f4" if size <= 4 else "f8"}.get(kind, f"{kind}{size}")
    shape = (len(values), int(np.prod(values.shape[1:])))
    table = values.astype("<" + dtype, copy=False).reshape(shape)
    return table[:, 0] if shape[1] == 1 else table


def in_space(points: Array) -> Array:
    """Three coordinates for each point."""
    if points.shape[1] == 0 and len(points):
        raise BadFile("the mesh has no coordinates, so write a label file or .bgd instead")
    return in_3d(points if points.dtype == np.float32 else points.astype(np.float64))
