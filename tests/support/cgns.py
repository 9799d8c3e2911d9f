"""Small CGNS files in HDF5, written node by node as the standard's file mapping says."""

import h5py
import numpy as np

_TYPES = {"i4": "I4", "i8": "I8", "f8": "R8", "i1": "C1"}


def node(parent, name, label, data=None):
    group = parent.create_group(name)
    if isinstance(data, str):
        data = np.frombuffer(data.encode(), np.int8)
    kind = "MT" if data is None else _TYPES[np.asarray(data).dtype.str[1:]]
    group.attrs.update(name=np.bytes_(name), label=np.bytes_(label), type=np.bytes_(kind))
    if data is not None:
        group[" data"] = data
    return group


def write_cgns(path, points, sections):
    """One unstructured zone. A section is an element code and rows of nodes, from 0."""
    with h5py.File(path, "w") as file:
        node(file, "CGNSLibraryVersion", "CGNSLibraryVersion_t", [4.2])
        base = node(file, "Base", "CGNSBase_t", np.int32([3, 3]))
        count, first = sum(len(rows) for _, rows in sections), 1
        zone = node(base, "Zone", "Zone_t", np.int32([[len(points)], [count], [0]]))
        node(zone, "ZoneType", "ZoneType_t", "Unstructured")
        grid = node(zone, "GridCoordinates", "GridCoordinates_t")
        for axis, column in zip("XYZ", np.array(points, float).T, strict=True):
            node(grid, f"Coordinate{axis}", "DataArray_t", column)
        for code, rows in sections:
            section = node(zone, f"From{first}", "Elements_t", np.int32([code, 0]))
            node(section, "ElementRange", "IndexRange_t", np.int32([first, first + len(rows) - 1]))
            node(section, "ElementConnectivity", "DataArray_t", np.int32(rows).ravel() + 1)
            first += len(rows)
    return path
