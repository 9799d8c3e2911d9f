"""An Exodus file as a mesh, with its blocks and node sets as named sets."""

from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.exodus import data
from engpar_mesh_adapters.files.formats.exodus.blocks import (
    ElementBlock,
    at_positions,
    element_blocks,
)
from engpar_mesh_adapters.files.formats.exodus.netcdf import Database, open_database
from engpar_mesh_adapters.files.formats.exodus.side_sets import with_side_sets
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.checks import check
from engpar_mesh_adapters.model.mesh import PART, LocalMesh

#: The key of a mesh's `info` that names the Exodus file which it was read from.
SOURCE = "exodus:source"
EXODUS_SUFFIXES = (".e", ".exo", ".ex2", ".exii", ".g", ".gen")


def read_exodus(path: Path, side_sets: bool = False) -> LocalMesh:
    with open_database(path) as file:
        return read_database(file, side_sets)


def read_processor_ids(path: Path) -> Array:
    """The stored part of each element of the highest dimension."""
    mesh = read_exodus(path)
    if data.PROCESSOR_ID not in mesh.cell_data:
        raise BadFile(f"it has no element map {data.PROCESSOR_ID!r}, so it stores no partition")
    return np.asarray(mesh.cell_data[data.PROCESSOR_ID][mesh.highest_cells()])


def read_database(file: Database, side_sets: bool = False) -> LocalMesh:
    points = _points(file)
    blocks = element_blocks(file, points)
    if not blocks:
        return LocalMesh(points, [])
    mesh = check(_elements(file, points, blocks))
    return with_side_sets(mesh, file, blocks) if side_sets else mesh


def _points(file: Database) -> Array:
    count = file.size("num_nodes")
    if not count:
        raise BadFile("it has no nodes; it is no Exodus mesh, or was saved before meshing")
    if "coord" in file:
        return np.ascontiguousarray(file.array("coord", "iuf", None, count).T)
    names = ["coordx", "coordy", "coordz"][: max(file.size("num_dim"), 1)]
    columns = [file.array(name, "iuf", count) for name in names]
    with np.errstate(invalid="ignore"):
        return np.stack(columns + [np.zeros(count)] * (3 - len(names)), axis=1, dtype=np.float64)


def _elements(file: Database, points: Array, blocks: list[ElementBlock]) -> LocalMesh:
    counts = [block.count for block in blocks]
    if file.size("num_elem") not in (0, sum(counts)):
        raise BadFile(f"it counts {file.size('num_elem')} elements, but has {sum(counts)}")
    named = file.entities([block.number for block in blocks], "eb_prop1", "eb_names", "block")
    members = np.split(np.arange(sum(counts)), np.cumsum(counts[:-1], dtype=int))
    cells, sets, tags = [], {}, {}
    for block, positions in zip(blocks, members, strict=True):
        name, its_id = named[block.number]
        cells += at_positions(block.cells(), positions)
        sets[name], tags[name] = positions, np.array([its_id, cells[-1].dimension])
    cell_data = data.cell_variables(file, blocks) | data.maps(file, "elem", sum(counts))
    cell_data[data.BLOCK] = np.repeat(np.arange(len(blocks), dtype=np.int32), counts)
    cell_data[data.BLOCK_ID] = np.repeat([its_id for _, its_id in named.values()], counts)
    if data.PROCESSOR_ID in cell_data:
        cell_data[PART] = cell_data[data.PROCESSOR_ID]
    point_data = data.point_variables(file, len(points)) | data.maps(file, "node", len(points))
    node_sets = file.entities(file.numbers_after("node_ns"), "ns_prop1", "ns_names", "nodelist")
    point_sets = {
        name: file.indices(f"node_ns{number}", len(points), None)
        for number, (name, _) in node_sets.items()
    }
    return LocalMesh(points, cells, point_data, cell_data, point_sets, sets, tags)
