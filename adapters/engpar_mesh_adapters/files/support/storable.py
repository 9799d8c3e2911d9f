"""Points and data in the plain forms that any format can store."""

import numpy as np

from engpar_mesh.parallel.arguments import as_array
from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.mesh import LocalMesh, in_3d

#: meshio's own note of the labels in a MED file that it has read.
_MED_LABELS = "med:nom"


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


def field_arrays(mesh: LocalMesh) -> dict[str, Array]:
    """The field data, which must be numbers."""
    arrays = {}
    for name, values in mesh.field_data.items():
        if name != _MED_LABELS:
            arrays[name] = np.atleast_1d(as_array(values, f"the field data {name!r}"))
            as_table(name, arrays[name])
    return arrays


def in_space(points: Array) -> Array:
    """Three coordinates for each point."""
    if points.shape[1] == 0 and len(points):
        raise BadFile("the mesh has no coordinates, so write a label file or .bgd instead")
    return in_3d(points if points.dtype == np.float32 else points.astype(np.float64))
