"""Writing a mesh with its parts."""

import io
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import meshio
import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import Array, stable_order
from engpar_mesh.parallel.errors import InputError, MeshFileError
from engpar_mesh_adapters.files.detect import formats_by_extension
from engpar_mesh_adapters.files.formats.exodus.reader import SOURCE
from engpar_mesh_adapters.files.formats.exodus.writer import write_exodus
from engpar_mesh_adapters.files.formats.gmsh.writer import write_gmsh
from engpar_mesh_adapters.files.formats.vtk.pvtu_output import PvtuOutput
from engpar_mesh_adapters.files.formats.vtk.writer import Grid, write_vtu
from engpar_mesh_adapters.files.formats.xdmf_writer import XdmfOutput, write_xdmf
from engpar_mesh_adapters.files.graphs.bgd.layout import SUFFIX, BgdOutput, prefix_of
from engpar_mesh_adapters.files.model.contents import Contents, one_per_type
from engpar_mesh_adapters.files.model.meshes import file_positions, to_mesh
from engpar_mesh_adapters.files.model.storable import as_table, in_space, with_sets_as_data
from engpar_mesh_adapters.files.parts.labels import is_label_file
from engpar_mesh_adapters.files.parts.parted import (
    Parted,
    contents_of,
    with_parts,
    with_source_positions,
)
from engpar_mesh_adapters.files.read import read_contents
from engpar_mesh_adapters.files.support.atomic import atomic_write, check_writable
from engpar_mesh_adapters.files.support.outputs import Output
from engpar_mesh_adapters.files.support.source import (
    BadFile,
    PathLike,
    as_path,
    blame,
    missing_package,
)
from engpar_mesh_adapters.files.via_meshio.guarded import silenced

#: The formats in which data of both points and cells can be written, and so parts.
_WRITABLE = ("vtu", "vtk", "xdmf", "gmsh", "med", "exodus")
_CHOICES = ".vtu, .vtk, .xdmf, .msh or .med"
NOT_FROM_EXODUS = f"Exodus output is a copy of an Exodus input, and this is none; write {_CHOICES}"


def write_mesh(
    path: PathLike,
    mesh: meshio.Mesh,
    parts: ArrayLike | None = None,
    *,
    primary: str = "points",
    file_format: str | None = None,
    cell_types: Iterable[str] | None = None,
) -> None:
    """Write the mesh, its data and the data "part", atomically.

    `parts` has a label for each point or, with `primary="cells"`, for each cell that
    `cell_types` selects; a boundary cell gets the part of the cell that it lies on. Local.
    """
    path = as_path(path)
    with blame(path):
        name = _output_format(path, file_format)
    if name == "exodus":
        _copy_exodus(path, mesh, parts, primary, cell_types)
        return
    if parts is None:
        contents = contents_of(mesh)
    else:
        parted = Parted.of(mesh, parts, primary, cell_types=cell_types)
        points = parted.point_parts if primary == "points" else None
        # Gmsh's own partitions are of cells.
        cells = parted.cell_parts if primary == "cells" or name == "gmsh" else None
        contents = with_parts(parted.contents, points, cells)
    with atomic_write(_output(path, name)) as staged:
        if name not in ("vtu", "gmsh"):
            _write_through_meshio(staged, with_source_positions(contents, mesh), name)
            return
        in_source_order = contents.take_cells(stable_order(file_positions(mesh)))
        if name == "gmsh":
            write_gmsh(staged, in_source_order)
        else:
            write_vtu(staged, Grid.of(in_source_order))


def _copy_exodus(
    path: Path, mesh: meshio.Mesh, parts: ArrayLike | None, primary: str, cell_types: object
) -> None:
    contents, order = contents_of(mesh), stable_order(file_positions(mesh))
    labels = None
    if parts is not None:
        labels = Parted.of(mesh, parts, primary, cell_types=cell_types).cell_parts[order]
    with atomic_write(path) as staged:
        if not isinstance(mesh.info, dict) or SOURCE not in mesh.info:
            raise BadFile(NOT_FROM_EXODUS)
        write_exodus(staged, mesh.info[SOURCE], contents.take_cells(order), labels)


def check_output(path: PathLike, n_parts: int = 1) -> None:
    """Raise `MeshFileError` unless a mesh, labels or a `.pvtu` or `.bgd` set can go here."""
    path = as_path(path)
    suffix, output = path.suffix.lower(), Output(path)
    with blame(path):
        if suffix == ".pvtu":
            output = PvtuOutput(path, n_parts)
        elif suffix == SUFFIX:
            output = BgdOutput(prefix_of(path.with_suffix("")), n_parts)
        elif not is_label_file(path):
            others = "; or a label file (.txt, .part, cellDecomposition), .pvtu or .bgd"
            output = _output(path, _output_format(path, None, others))
    check_writable(output)


def _output(path: Path, file_format: str) -> Output:
    return XdmfOutput(path) if file_format == "xdmf" else Output(path)


def _output_format(path: Path, file_format: str | None, others: str = "") -> str:
    if file_format is not None and file_format not in _WRITABLE:
        raise InputError(f"file_format must be one of {', '.join(_WRITABLE)}, not {file_format!r}")
    named = [file_format] if file_format else formats_by_extension(path)
    for name in named:
        if name in _WRITABLE:
            if name in ("xdmf", "med") and find_spec("h5py") is None:
                raise missing_package("h5py")
            return name
    if named == ["pvtu"]:
        raise BadFile("a .pvtu set has a file for each part; write it with split_mesh")
    fault = (
        f"{named[0]} files cannot be written with parts"
        if named
        else "no format has this extension"
    )
    raise BadFile(f"{fault}; write {_CHOICES}{others}")


def _write_through_meshio(path: Path, contents: Contents, file_format: str) -> None:
    """Write, then read back, because meshio drops what a format cannot hold."""
    contents = _for_meshio(with_sets_as_data(contents), file_format)
    failure = f"this mesh cannot be written in {file_format} format; write .vtu instead"
    if file_format == "xdmf":
        write_xdmf(path, contents)
    elif file_format == "med":
        # HDF5 crashes if it cannot close a file on a full disk, so it writes to memory.
        with silenced(failure):
            meshio.med.write(image := io.BytesIO(), to_mesh(contents, 0))
        path.write_bytes(image.getbuffer())
    else:
        with silenced(failure):
            meshio.write(path, to_mesh(contents, contents.n_cells), file_format)
    try:
        written = read_contents(path, file_format)
    except (BadFile, MeshFileError) as error:
        raise BadFile(failure) from error
    if lost := _first_loss(contents, written):
        raise BadFile(f"{file_format} format would lose this mesh's {lost}; write .vtu instead")


def _for_meshio(contents: Contents, file_format: str) -> Contents:
    def tables(data: dict[str, Array]) -> dict[str, Array]:
        return {_plain(name, file_format): as_table(name, values) for name, values in data.items()}

    points = in_space(contents.points)
    return replace(
        contents,
        points=points[:, : max(contents.points.shape[1], 2)] if file_format == "xdmf" else points,
        point_data=tables(contents.point_data),
        cell_data=tables(contents.cell_data),
        field_data={},
    )


def _plain(name: str, file_format: str) -> str:
    """Legacy VTK ends a name at a blank, and MED takes a slash for a folder."""
    return name if file_format == "xdmf" else str(name).replace(" ", "_").replace("/", "_")


def _first_loss(wanted: Contents, written: Contents) -> str | None:
    """Formats may regroup the cells, so compare them type by type."""
    if len(wanted.points) != len(written.points):
        return "points"
    ours, theirs = (
        sorted(one_per_type(contents.blocks), key=lambda block: (block.type, block.nodes.shape))
        for contents in (wanted, written)
    )
    if [block.type for block in ours] != [block.type for block in theirs] or not all(
        np.array_equal(one.nodes, other.nodes) for one, other in zip(ours, theirs, strict=True)
    ):
        return "cells"
    for name, values in wanted.point_data.items():
        if not _same(values, written.point_data.get(name)):
            return f"point data {name!r}"
    for name, values in wanted.cell_data.items():
        back = written.cell_data.get(name)
        for one, other in zip(ours, theirs, strict=True):
            if back is None or not _same(values[one.positions], back[other.positions]):
                return f"cell data {name!r}"
    return None


def _same(values: Array, back: Array | None) -> bool:
    if back is None or back.size < values.size:
        return False
    # Legacy VTK pads a vector of two components.
    ours = values.reshape(len(values), -1)
    theirs = back.reshape(len(back), -1)[:, : ours.shape[1]]
    return np.array_equal(ours, theirs, equal_nan=True)
