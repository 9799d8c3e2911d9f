"""A rank's mesh as a `LocalMesh`, and the `.pvtu` set that all ranks write."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array, take_rows
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import as_bytes
from engpar_mesh_adapters.cells.polyhedra import by_length
from engpar_mesh_adapters.distributed.entity_tables import cell_blocks
from engpar_mesh_adapters.distributed.fields import Fields
from engpar_mesh_adapters.distributed.held import HeldMesh
from engpar_mesh_adapters.distributed.manifest import Manifest
from engpar_mesh_adapters.files.formats.vtk.pvtu_output import PvtuOutput
from engpar_mesh_adapters.files.formats.vtk.reader import GHOST_TYPE
from engpar_mesh_adapters.files.formats.vtk.writer import Grid, write_pvtu, write_vtu
from engpar_mesh_adapters.files.parts.split import ghost_flags
from engpar_mesh_adapters.files.support.atomic import staged_together
from engpar_mesh_adapters.files.support.source import BadFile, blame
from engpar_mesh_adapters.mesh.periodic import PAIR_LABELS
from engpar_mesh_adapters.mesh.sides import SIDE_NAMES
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS
from engpar_mesh_adapters.model.mesh import PART, LocalMesh


def local_mesh(held: HeldMesh, fields: dict[str, Fields], whole_boundary: bool) -> LocalMesh:
    """The held cells, and then the faces and edges that carry something. Local."""
    settings, tables, layouts = held.settings, held.tables, held.layouts
    coords, count = tables["points"].columns["coords"], len(tables["cells"].ids)
    manifest = Manifest(coords.shape[1])
    blocks = [
        replace(block, type=f"polyhedron{block.width}") if block.faces else block
        for block in cell_blocks(tables["cells"], settings.type_names)
    ]
    listed, labels = {"cells": np.arange(count)}, [np.full(count, -1)]
    ids, next_id = [tables["cells"].ids], settings.spare_id
    for kind in list(tables)[2:]:
        is_listed = _carries(fields[kind], len(tables[kind].ids))
        pairs = held.pair_places // 2 if kind == "faces" else np.full(len(is_listed), -1)
        is_listed |= (pairs >= 0) | (whole_boundary and kind == "faces" and held.is_boundary)
        listed[kind] = rows = np.flatnonzero(is_listed)
        for at, nodes in (
            by_length(*take_rows(*held.link(kind, "points"), rows)) if len(rows) else ()
        ):
            name = SIDE_NAMES[min(nodes.shape[1], len(SIDE_NAMES)) - 1]
            if name in settings.type_names:
                raise InputError(f"the {kind} would be {name} cells, as some of the cells are")
            blocks.append(Block(name, nodes, count + at))
        ids.append(next_id + tables[kind].ids[rows])
        labels.append(pairs[rows].astype(np.int64))
        next_id, count = next_id + layouts[kind].n_global + 1, count + len(rows)
    cell_data, cell_sets = _on_cells(fields, listed, manifest)
    cell_data[CELL_IDS] = np.concatenate(ids)
    cell_data[PART] = np.concatenate([layouts[kind].owners[rows] for kind, rows in listed.items()])
    if len(settings.face_pairs):
        cell_data[PAIR_LABELS] = np.concatenate(labels)
    point_data = {manifest.add("points", n, v): v.copy() for n, v in fields["points"].data.items()}
    point_data |= {POINT_IDS: tables["points"].ids.copy(), PART: layouts["points"].owners.copy()}
    manifest.sets = [[kind, name] for kind in fields for name in fields[kind].sets]
    sets = fields["points"].sets, cell_sets
    return LocalMesh(coords.copy(), blocks, point_data, cell_data, *sets, manifest.as_field_data())


def _carries(fields: Fields, count: int) -> Array:
    """Marks the rows that are in a set, or whose data is not all zero bits."""
    marks = np.zeros(count, bool)
    for values in fields.data.values() if count else ():
        marks |= as_bytes(values).reshape(count, -1).any(axis=1)
    for members in fields.sets.values():
        marks[members] = True
    return marks


def _on_cells(fields: dict[str, Fields], listed: dict[str, Array], manifest: Manifest) -> Fields:
    """The data and sets of the listed rows of each kind, end to end."""
    data: dict[str, Array] = {}
    sets: dict[str, Array] = {}
    count, start = sum(map(len, listed.values())), 0
    for kind, rows in listed.items():
        for name, values in fields[kind].data.items():
            stored = manifest.add(kind, name, values)
            data.setdefault(stored, np.zeros((count, *values.shape[1:]), values.dtype))
            data[stored][start : start + len(rows)] = values[rows]
        for name, members in fields[kind].sets.items():
            sets[name] = np.r_[sets.get(name, joined([])), start + rows.searchsorted(members)]
        start += len(rows)
    return Fields(data, sets)


def write_set(held: HeldMesh, fields: dict[str, Fields], path: Path) -> None:
    """Collective."""
    comm = held.settings.comm
    with comm.together(), blame(path):
        output = PvtuOutput(path, comm.size)
        grid = _as_grid(local_mesh(held, fields, False), comm.rank)
    with staged_together(comm, output) as staged, comm.together(), blame(path):
        staged.with_suffix("").mkdir(exist_ok=True)
        write_vtu(staged.parent / output.sources[comm.rank], grid)
        if comm.rank == 0:
            write_pvtu(staged, grid, output.sources, held.settings.layers)


def _as_grid(mesh: LocalMesh, rank: int) -> Grid:
    def stored(data: dict[str, Array]) -> dict[str, Array]:
        arrays = {name: _as_reals(name, values) for name, values in data.items()}
        return arrays | {GHOST_TYPE: ghost_flags(data[PART], rank)}

    if mesh.points.shape[1] > 3:
        raise BadFile("VTK holds at most 3 coordinates")
    return Grid.of(
        replace(mesh, point_data=stored(mesh.point_data), cell_data=stored(mesh.cell_data))
    )


def _as_reals(name: str, values: Array) -> Array:
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.itemsize > 8 or 0 in values.shape[1:]:
        raise BadFile(
            f"VTK cannot hold the data {name!r}, {values.dtype} {values.shape}; remove it"
        )
    return values
