"""`dm.write`: `.pvtu` sets of the cells, faces and edges, alone or as a step of a series."""

import math
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.distributed.export import local_mesh
from engpar_mesh_adapters.distributed.fields import Fields
from engpar_mesh_adapters.distributed.held import HeldMesh
from engpar_mesh_adapters.distributed.manifest import Manifest
from engpar_mesh_adapters.files.formats.vtk.pvtu_output import PvtuOutput
from engpar_mesh_adapters.files.formats.vtk.reader import GHOST_TYPE
from engpar_mesh_adapters.files.formats.vtk.series import SeriesOutput
from engpar_mesh_adapters.files.formats.vtk.writer import Grid, write_pvtu, write_vtu
from engpar_mesh_adapters.files.parts.split import ghost_flags
from engpar_mesh_adapters.files.support.atomic import staged_together
from engpar_mesh_adapters.files.support.source import BadFile, blame
from engpar_mesh_adapters.model.encoding import POINT_IDS
from engpar_mesh_adapters.model.mesh import PART, LocalMesh
from engpar_mesh_adapters.model.periodic import Periodic

#: VTK's name for the field data that has the time.
TIME = "TimeValue"


def as_time(time: object) -> float | None:
    if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
        raise InputError(f"time must be a finite number, not {time!r}")
    return None if time is None else float(time)


def stored_time(mesh: LocalMesh) -> float | None:
    values = np.asarray(mesh.field_data.get(TIME, ()))
    return float(values.item()) if values.size == 1 and values.dtype.kind in "iuf" else None


def write(held: HeldMesh, fields: dict[str, Fields], path: Path, time: float | None) -> None:
    """Collective."""
    comm, is_series = held.settings.comm, path.suffix.lower() == ".pvd"
    with comm.together(), blame(path):
        if not is_series and path.suffix.lower() != ".pvtu":
            raise BadFile("the name must end in .pvtu, or for a series in .pvd")
        meshes = _by_kind(held, fields)
    kinds = [kind for kind in list(meshes)[1:] if comm.any(meshes[kind].blocks)]
    with comm.together(), blame(path):
        grids = {kind: _as_grid(meshes.pop(kind), comm.rank) for kind in ("cells", *kinds)}
        series = SeriesOutput(path, comm.size, kinds, time) if is_series else None
        output = series or PvtuOutput(path, comm.size, kinds)
    with staged_together(comm, output) as staged:
        if series is not None:
            with comm.together(), blame(path):
                step = series.write_index(staged) if comm.rank == 0 else (None, "")
            time, name = comm.bcast(step)
            staged = staged.parent / name
        if time is not None:
            grids["cells"].field_data[TIME] = np.array([time])
        with comm.together(), blame(path):
            _write_pieces(held, PvtuOutput(staged, comm.size, kinds), grids)


def _write_pieces(held: HeldMesh, output: PvtuOutput, grids: dict[str, Grid]) -> None:
    rank, layers, folder = held.settings.comm.rank, held.settings.layers, output.main.parent
    output.main.with_suffix("").mkdir(exist_ok=True)
    write_vtu(folder / output.sources[rank], grids["cells"])
    for kind, name in output.side_indexes.items():
        sources = output.side_sources(kind)
        write_vtu((folder / name).with_name(sources[rank]), grids[kind])
        if rank == 0:
            write_pvtu(folder / name, grids[kind], sources, 0)
    if rank == 0:
        sides = output.side_indexes.values()
        write_pvtu(output.main, grids["cells"], output.sources, layers, sides)


def _by_kind(held: HeldMesh, fields: dict[str, Fields]) -> dict[str, LocalMesh]:
    """The held cells; then the owned faces and edges that are listed, each on its own points."""
    mesh, listed = local_mesh(held, fields, False)
    manifest, start, meshes = Manifest.of(mesh.field_data), 0, {}
    for kind, rows in listed.items():
        count = len(rows) if kind == "cells" else rows.searchsorted(held.layouts[kind].n_owned)
        stored = {entry.stored for entry in manifest.data if entry.kind == kind}
        others = {entry.stored for entry in manifest.data if entry.kind != "points"} - stored
        some = replace(
            mesh,
            cell_data={name: v for name, v in mesh.cell_data.items() if name not in others},
            cell_sets={name: mesh.cell_sets[name] for name in fields[kind].sets},
            field_data={name: v for name, v in mesh.field_data.items() if name not in others},
        ).take_cells(start + np.arange(count))
        meshes[kind] = some if kind == "cells" else _on_own_points(some, stored)
        start += len(rows)
    return meshes


def _on_own_points(sides: LocalMesh, stored: set[str]) -> LocalMesh:
    """Without all that the cells' file has."""
    bare = replace(
        sides,
        point_data={name: v for name, v in sides.point_data.items() if name == POINT_IDS},
        point_sets={},
        field_data={name: v for name, v in sides.field_data.items() if name in stored},
        periodic=Periodic(),
    )
    return bare.take_points(np.flatnonzero(sides.used_points()))


def _as_grid(mesh: LocalMesh, rank: int) -> Grid:
    def stored(data: dict[str, Array]) -> dict[str, Array]:
        arrays = {name: _as_reals(name, values) for name, values in data.items()}
        return arrays | ({GHOST_TYPE: ghost_flags(data[PART], rank)} if PART in data else {})

    if mesh.points.shape[1] > 3:
        raise BadFile("VTK holds at most 3 coordinates")
    points, cells, fields = map(stored, (mesh.point_data, mesh.cell_data, mesh.field_data))
    return Grid.of(replace(mesh, point_data=points, cell_data=cells, field_data=fields))


def _as_reals(name: str, values: Array) -> Array:
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.itemsize > 8 or 0 in values.shape[1:]:
        raise BadFile(
            f"VTK cannot hold the data {name!r}, {values.dtype} {values.shape}; remove it"
        )
    return values
