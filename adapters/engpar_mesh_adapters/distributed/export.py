"""A rank's mesh as a `LocalMesh`."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, take_rows
from engpar_mesh.parallel.exchange import as_bytes
from engpar_mesh.parallel.ragged import Ragged
from engpar_mesh_adapters.cells.polyhedra import by_length
from engpar_mesh_adapters.distributed.entity_tables import IS_LISTED, cell_blocks
from engpar_mesh_adapters.distributed.fields import Fields
from engpar_mesh_adapters.distributed.held import HeldMesh
from engpar_mesh_adapters.distributed.manifest import Manifest
from engpar_mesh_adapters.mesh.hanging import FIRST_COORDS
from engpar_mesh_adapters.mesh.sides import SIDE_NAMES
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS
from engpar_mesh_adapters.model.mesh import PART, LocalMesh, Role


def local_mesh(
    held: HeldMesh, fields: dict[str, Fields], whole_boundary: bool
) -> tuple[LocalMesh, dict[str, Array]]:
    """The held cells, and then the faces and edges that carry something; and their rows. Local."""
    settings, tables, layouts = held.settings, held.tables, held.layouts
    coords, count = tables["points"].columns["coords"], len(tables["cells"].ids)
    manifest = Manifest(coords.shape[1])
    blocks = [
        replace(block, type=f"polyhedron{block.width}") if block.faces else block
        for block in cell_blocks(tables["cells"], settings.type_names)
    ]
    listed, roles = {"cells": np.arange(count)}, [np.full(count, Role.CELL, np.int8)]
    ids, next_id = [tables["cells"].ids], settings.spare_id
    for kind in list(tables)[2:]:
        is_listed = _carries(fields[kind], len(tables[kind].ids))
        role = np.full(len(is_listed), Role.EDGE if kind == "edges" else Role.SIDE, np.int8)
        if kind == "faces":
            left, right = tables[kind].columns["cells"].T
            is_listed |= tables[kind].columns[IS_LISTED] | (whole_boundary & (left == right))
            role[left == right] = Role.BOUNDARY
        listed[kind] = rows = np.flatnonzero(is_listed)
        for at, nodes in (
            by_length(*take_rows(*held.link(kind, "points"), rows)) if len(rows) else ()
        ):
            name = SIDE_NAMES[min(nodes.shape[1], len(SIDE_NAMES)) - 1]
            blocks.append(Block(name, nodes, count + at))
        ids.append(next_id + tables[kind].ids[rows])
        roles.append(role[rows])
        next_id, count = next_id + layouts[kind].n_global + 1, count + len(rows)
    cell_data, cell_sets, flipped = _on_cells(fields, listed, manifest)
    cell_data[CELL_IDS] = np.concatenate(ids)
    cell_data[PART] = np.concatenate([layouts[kind].owners[rows] for kind, rows in listed.items()])
    stored = (manifest.add("points", *named) for named in fields["points"].data.items())
    point_data = {name: values.copy() for name, values in stored}
    point_data |= {POINT_IDS: tables["points"].ids.copy(), PART: layouts["points"].owners.copy()}
    if not whole_boundary and FIRST_COORDS in tables["points"].columns:
        point_data[FIRST_COORDS] = tables["points"].columns[FIRST_COORDS]
    manifest.sets = [[kind, name] for kind in fields for name in fields[kind].sets]
    sets = fields["points"].sets, cell_sets
    mesh = LocalMesh(coords.copy(), blocks, point_data, cell_data, *sets, manifest.as_field_data())
    periodic = settings.seam.periodic(tables["points"].ids)
    if whole_boundary and settings.comm.size == 1:  # it may come back without its ids
        periodic = periodic.among(tables["points"].ids)
    return replace(mesh, roles=np.concatenate(roles), flipped=flipped, periodic=periodic), listed


def _carries(fields: Fields, count: int) -> Array:
    """Marks the rows that are in a set, or whose data is not all zero bits."""
    marks = np.zeros(count, bool)
    for values in fields.data.values() if count else ():
        rows = values.counts if isinstance(values, Ragged) else values
        marks |= as_bytes(rows).reshape(count, -1).any(axis=1)
    for members in fields.sets.values():
        marks[members] = True
    return marks


def _on_cells(
    fields: dict[str, Fields], listed: dict[str, Array], manifest: Manifest
) -> tuple[dict[str, Array], dict[str, Array], dict[str, Array]]:
    """The data, sets and flipped members of the listed rows of each kind, end to end."""
    data: dict[str, Array] = {}
    sets: dict[str, Array] = {}
    flipped: dict[str, Array] = {}
    count, start = sum(map(len, listed.values())), 0
    for kind, rows in listed.items():
        for name, column in fields[kind].data.items():
            stored, values = manifest.add(kind, name, column)
            data.setdefault(stored, np.zeros((count, *values.shape[1:]), values.dtype))
            data[stored][start : start + len(rows)] = values[rows]
        for found, given in ((sets, fields[kind].sets), (flipped, fields[kind].flipped)):
            for name, members in given.items():
                found[name] = np.r_[found.get(name, joined([])), start + rows.searchsorted(members)]
        start += len(rows)
    return data, sets, flipped
