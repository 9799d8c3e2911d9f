"""A rank's mesh as a `LocalMesh`."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, take_rows
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import as_bytes
from engpar_mesh.parallel.ragged import Ragged
from engpar_mesh_adapters.cells.polyhedra import by_length
from engpar_mesh_adapters.distributed.entity_tables import cell_blocks
from engpar_mesh_adapters.distributed.fields import Fields
from engpar_mesh_adapters.distributed.held import HeldMesh
from engpar_mesh_adapters.distributed.manifest import Manifest
from engpar_mesh_adapters.mesh.periodic import PAIR_LABELS
from engpar_mesh_adapters.mesh.sides import SIDE_NAMES
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS
from engpar_mesh_adapters.model.mesh import PART, LocalMesh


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
    stored = (manifest.add("points", *named) for named in fields["points"].data.items())
    point_data = {name: values.copy() for name, values in stored}
    point_data |= {POINT_IDS: tables["points"].ids.copy(), PART: layouts["points"].owners.copy()}
    manifest.sets = [[kind, name] for kind in fields for name in fields[kind].sets]
    sets = fields["points"].sets, cell_sets
    mesh = LocalMesh(coords.copy(), blocks, point_data, cell_data, *sets, manifest.as_field_data())
    return mesh, listed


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
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The data and sets of the listed rows of each kind, end to end."""
    data: dict[str, Array] = {}
    sets: dict[str, Array] = {}
    count, start = sum(map(len, listed.values())), 0
    for kind, rows in listed.items():
        for name, column in fields[kind].data.items():
            stored, values = manifest.add(kind, name, column)
            data.setdefault(stored, np.zeros((count, *values.shape[1:]), values.dtype))
            data[stored][start : start + len(rows)] = values[rows]
        for name, members in fields[kind].sets.items():
            sets[name] = np.r_[sets.get(name, joined([])), start + rows.searchsorted(members)]
        start += len(rows)
    return data, sets
