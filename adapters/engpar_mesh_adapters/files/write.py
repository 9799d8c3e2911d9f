"""Writing a mesh with its parts."""

import io
from collections.abc import Iterable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import meshio
import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError, MeshFileError
from engpar_mesh_adapters.files.detect import formats_by_extension
from engpar_mesh_adapters.files.formats.exodus.reader import SOURCE
from engpar_mesh_adapters.files.formats.exodus.writer import write_exodus
from engpar_mesh_adapters.files.formats.gmsh.writer import write_gmsh
from engpar_mesh_adapters.files.formats.vtk.pvtu_output import PvtuOutput
from engpar_mesh_adapters.files.formats.vtk.writer import Grid, write_vtu
from engpar_mesh_adapters.files.formats.xdmf_writer import XdmfOutput, write_xdmf
from engpar_mesh_adapters.files.graphs.bgd.layout import SUFFIX, BgdOutput, prefix_of
from engpar_mesh_adapters.files.parts.labels import is_label_file
from engpar_mesh_adapters.files.parts.parted import (
    Parted,
    with_parts,
    with_source_positions,
)
from engpar_mesh_adapters.files.read import read_format
from engpar_mesh_adapters.files.support.atomic import atomic_write, check_writable
from engpar_mesh_adapters.files.support.outputs import Output
from engpar_mesh_adapters.files.support.source import (
    BadFile,
    PathLike,
    as_path,
    blame,
    missing_package,
)
from engpar_mesh_adapters.files.support.storable import as_table, in_space
from engpar_mesh_adapters.files.via_meshio.guarded import silenced
from engpar_mesh_adapters.model.blocks import one_per_type
from engpar_mesh_adapters.model.checks import BadMesh
from engpar_mesh_adapters.model.conversion import as_local, to_meshio
from engpar_mesh_adapters.model.encoding import encoded
from engpar_mesh_adapters.model.mesh import FILE_ORDER, PART, LocalMesh

#: The formats in which data of both points and cells can be written, and so parts.
_WRITABLE = ("vtu", "vtk", "xdmf", "gmsh", "med", "exodus")
_CHOICES = ".vtu, .vtk, .xdmf, .msh or .med"
NOT_FROM_EXODUS = f"Exodus output is a copy of an Exodus input, and this is none; write {_CHOICES}"


def write_mesh(
    path: PathLike,
    mesh: meshio.Mesh | LocalMesh,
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
    local = as_local(mesh)
    parted = None if parts is None else Parted.of(local, parts, primary, cell_types=cell_types)
    if parted is not None:
        points = parted.point_parts if primary == "points" else None
        # Gmsh's and Exodus's own partitions are of cells.
        cells = parted.cell_parts if primary == "cells" or name in ("gmsh", "exodus") else None
        local = with_parts(local, points, cells)
    with atomic_write(_output(path, name)) as staged:
        if name == "exodus":
            _copy_exodus(staged, local.in_file_order(), parted is not None)
        elif name == "gmsh":
            write_gmsh(staged, encoded(local.in_file_order(), keep_sets=True))
        elif name == "vtu":
            write_vtu(staged, Grid.of(local.in_file_order()))
        else:
            _write_through_meshio(staged, with_source_positions(local), name)


def _copy_exodus(path: Path, mesh: LocalMesh, has_parts: bool) -> None:
    if SOURCE not in mesh.info:
        raise BadFile(NOT_FROM_EXODUS)
    write_exodus(path, mesh.info[SOURCE], mesh, mesh.cell_data[PART] if has_parts else None)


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


def _write_through_meshio(path: Path, mesh: LocalMesh, file_format: str) -> None:
    """Write, then read back, because meshio drops what a format cannot hold."""
    mesh = _for_meshio(encoded(mesh), file_format)
    failure = f"this mesh cannot be written in {file_format} format; write .vtu instead"
    if file_format == "xdmf":
        write_xdmf(path, mesh)
    elif file_format == "med":
        by_type = mesh.by_type()
        del by_type.cell_data[FILE_ORDER]
        # HDF5 crashes if it cannot close a file on a full disk, so it writes to memory.
        with silenced(failure):
            meshio.med.write(image := io.BytesIO(), to_meshio(by_type))
        path.write_bytes(image.getbuffer())
    else:
        with silenced(failure):
            meshio.write(path, to_meshio(mesh), file_format)
    try:
        written = encoded(read_format(path, file_format))
    except (BadFile, BadMesh, MeshFileError) as error:
        raise BadFile(failure) from error
    if lost := _first_loss(mesh, written):
        raise BadFile(f"{file_format} format would lose this mesh's {lost}; write .vtu instead")


def _for_meshio(mesh: LocalMesh, file_format: str) -> LocalMesh:
    def tables(data: dict[str, Array]) -> dict[str, Array]:
        return {_plain(name, file_format): as_table(name, values) for name, values in data.items()}

    points = in_space(mesh.points)
    return replace(
        mesh,
        points=points[:, : max(mesh.points.shape[1], 2)] if file_format == "xdmf" else points,
        point_data=tables(mesh.point_data),
        cell_data=tables(mesh.cell_data),
        field_data={},
    )


def _plain(name: str, file_format: str) -> str:
    """Legacy VTK ends a name at a blank, and MED takes a slash for a folder."""
    return name if file_format == "xdmf" else str(name).replace(" ", "_").replace("/", "_")


def _first_loss(wanted: LocalMesh, written: LocalMesh) -> str | None:
    """Formats may regroup the cells, so compare them type by type."""
    if len(wanted.points) != len(written.points):
        return "points"
    ours, theirs = (
        sorted(one_per_type(mesh.blocks), key=lambda block: (block.type, block.nodes.shape))
        for mesh in (wanted, written)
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
