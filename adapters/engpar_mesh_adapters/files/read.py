"""Reading a mesh, whatever its format."""

from collections.abc import Callable
from pathlib import Path

import meshio
import numpy as np

from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import MAX_LOCAL
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.files.detect import mesh_format
from engpar_mesh_adapters.files.formats.abaqus.reader import read_abaqus
from engpar_mesh_adapters.files.formats.cgns.reader import read_cgns
from engpar_mesh_adapters.files.formats.exodus.reader import SOURCE, read_exodus
from engpar_mesh_adapters.files.formats.exodus.writer import READ_OPTIONS
from engpar_mesh_adapters.files.formats.foam.reader import read_foam
from engpar_mesh_adapters.files.formats.gmsh.reader import read_gmsh, read_gmsh_share
from engpar_mesh_adapters.files.formats.kratos import read_kratos
from engpar_mesh_adapters.files.formats.med.reader import read_med
from engpar_mesh_adapters.files.formats.medit import read_medit
from engpar_mesh_adapters.files.formats.metis import read_metis_mesh
from engpar_mesh_adapters.files.formats.nastran.reader import read_nastran
from engpar_mesh_adapters.files.formats.su2 import read_su2
from engpar_mesh_adapters.files.formats.surfaces.obj import read_obj
from engpar_mesh_adapters.files.formats.surfaces.off import read_off
from engpar_mesh_adapters.files.formats.surfaces.ply import read_ply
from engpar_mesh_adapters.files.formats.tetgen import read_tetgen
from engpar_mesh_adapters.files.formats.vtk.legacy import read_legacy_vtk
from engpar_mesh_adapters.files.formats.vtk.reader import read_pvtu, read_pvtu_share, read_vtu
from engpar_mesh_adapters.files.formats.vtk.series import step_file
from engpar_mesh_adapters.files.formats.xdmf import read_xdmf
from engpar_mesh_adapters.files.support.source import BadFile, PathLike, as_path, blame
from engpar_mesh_adapters.files.support.steps import step_index
from engpar_mesh_adapters.files.via_meshio.guarded import read_guarded
from engpar_mesh_adapters.model.checks import check, check_periodic
from engpar_mesh_adapters.model.conversion import to_meshio
from engpar_mesh_adapters.model.encoding import decoded
from engpar_mesh_adapters.model.mesh import PART, LocalMesh
from engpar_mesh_adapters.model.periodic import GROUPS, group_labels

_READERS: dict[str, Callable[..., LocalMesh]] = {
    "abaqus": read_abaqus,
    "cgns": read_cgns,
    "exodus": read_exodus,
    "gmsh": read_gmsh,
    "mdpa": read_kratos,
    "med": read_med,
    "metis": read_metis_mesh,
    "nastran": read_nastran,
    "obj": read_obj,
    "off": read_off,
    "openfoam": read_foam,
    "ply": read_ply,
    "pvtu": read_pvtu,
    "su2": read_su2,
    "tetgen": read_tetgen,
    "vtk": read_legacy_vtk,
    "vtu": read_vtu,
    "xdmf": read_xdmf,
}
#: The formats whose readers take the keyword `zone`, and those whose readers take `step`.
_WITH_ZONES = {"su2": "SU2", "cgns": "CGNS", "med": "MED"}
_WITH_STEPS = {"cgns", "exodus", "gmsh", "med", "xdmf"}
_SHARE_READERS: dict[str, Callable[..., LocalMesh | None]] = {
    "gmsh": read_gmsh_share,
    "pvtu": read_pvtu_share,
}


def read_mesh(
    path: PathLike,
    *,
    file_format: str | None = None,
    zone: int | None = None,
    side_sets: bool = True,
    step: int = -1,
) -> meshio.Mesh:
    """Read a mesh file, an OpenFOAM case, or the whole of the set that a file belongs to.

    `file_format` is one of meshio's names, "metis", "openfoam", "pvtu" or "pvd"; by default the
    header and the extension decide. `zone` picks one zone of an SU2 or CGNS file, from 1.
    `side_sets=False` leaves out an Exodus file's sides, edges and faces. Variables are those of the
    time step `step`, from 0, or from the end if it is negative. A stored partition is the data
    "part", from 0.
    Raises `MeshFileError` for a file that cannot be read correctly.
    """
    mesh = load_mesh(path, file_format=file_format, zone=zone, side_sets=side_sets, step=step)
    return to_meshio(mesh)


def load_mesh(
    path: PathLike,
    *,
    file_format: str | None = None,
    zone: int | None = None,
    side_sets: bool = True,
    step: int = -1,
) -> LocalMesh:
    """`read_mesh` for use inside the package."""
    path, step = as_path(path), as_integer(step, "step", -MAX_LOCAL)
    with blame(path):
        name = mesh_format(path, file_format)
        if name == "pvd":
            return load_mesh(step_file(path, step), zone=zone)
        options = _options(path, name, zone, step)
        if name == "exodus":
            options["side_sets"] = side_sets
        mesh = read_format(path, name, **options)
        if not mesh.n_cells:
            raise BadFile("the file holds no cells; save it after meshing, or name the main file")
        if name == "exodus":
            mesh.info.update({SOURCE: path.resolve(), READ_OPTIONS: options})
        return _finished(mesh)


def _options(path: Path, name: str, zone: int | None, step: int) -> dict[str, int]:
    """The keywords for this format's reader."""
    options = {}
    if zone is not None and name not in _WITH_ZONES:
        *others, last = _WITH_ZONES.values()
        raise InputError(
            f"zone is only for {', '.join(others)} and {last} files, and {path} is in {name} format"
        )
    if zone is not None:
        options["zone"] = as_integer(zone, "zone")
    if name in _WITH_STEPS:
        options["step"] = step
    else:
        step_index(step, 0)
    return options


def read_format(path: Path, file_format: str, **options: int) -> LocalMesh:
    """By our own reader, or else by meshio's. Unchecked."""
    if file_format == "medit" and path.suffix.lower() != ".meshb":
        return read_medit(path)
    if file_format in _READERS:
        return _READERS[file_format](path, **options)
    return read_guarded(path, file_format)


def read_share(path: PathLike, rank: int, size: int, step: int = -1) -> LocalMesh | None:
    """This rank's files of a set with one file per part, as one piece; None for any other path.

    The piece has point ids, the cell data "part" and, if the files number their cells, cell ids.
    It has no ghost cells. Local.
    """
    path = as_path(path)
    with blame(path):
        name = mesh_format(path)
        if name == "pvd":
            return read_share(step_file(path, step), rank, size)
        options = _options(path, name, None, step)
        mesh = _SHARE_READERS[name](path, rank, size, **options) if name in _SHARE_READERS else None
        if mesh is None:
            return None
        mesh.cell_data.setdefault(PART, np.empty(0, np.int32))
        return _finished(mesh)


def _finished(mesh: LocalMesh) -> LocalMesh:
    mesh = decoded(check(mesh))
    check_periodic(mesh)
    for data in (mesh.point_data, mesh.cell_data):
        if PART in data:
            data[PART] = _as_labels(data[PART])
    if len(pairs := mesh.periodic.pairs):
        ids = mesh.point_ids if mesh.periodic.by_id else np.arange(len(mesh.points))
        if ids is None:
            raise BadFile("it lists periodic pairs by the points' ids, and has no such ids")
        mesh.point_data.setdefault(GROUPS, group_labels(pairs, ids))
    return mesh.arranged()


def _as_labels(values: np.ndarray) -> np.ndarray:
    """Several formats store all data as reals, or in a column."""
    if values.dtype.kind not in "iuf" or values.size != len(values):
        return values
    fits = (np.abs(values) < 2**31).all() and (values == np.rint(values)).all()
    return values.astype(np.int32).ravel() if fits else values
