"""From the meshes that callers hand over, and to the `meshio.Mesh` that they get."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import meshio
import numpy as np

from engpar_mesh.parallel.arguments import as_array, as_integers
from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.polyhedra import Polyhedra, by_length, rows_of_lists
from engpar_mesh_adapters.model.blocks import Block, joined, one_per_type, polyhedra, runs
from engpar_mesh_adapters.model.checks import BadMesh, check, check_block, check_data
from engpar_mesh_adapters.model.encoding import decoded, encoded
from engpar_mesh_adapters.model.mesh import LocalMesh

#: meshio keeps Gmsh's entity tags among the cell sets.
_NO_SET = "gmsh:bounding_entities"


def to_meshio(mesh: LocalMesh) -> meshio.Mesh:
    """With a block for each run of a type, and the rest of the model in arrays."""
    mesh, blocks = encoded(mesh, keep_sets=True), runs(one_per_type(mesh.blocks))
    spans = [slice(block.positions[0], block.positions[-1] + 1) for block in blocks]
    starts = [span.start for span in spans]

    def by_block(members: Array) -> list[Array]:
        rows = np.split(members, members.searchsorted(starts[1:]))
        return [some - start if start else some for some, start in zip(rows, starts, strict=False)]

    return meshio.Mesh(
        mesh.points,
        [
            (block.type, block.faces.on(block.nodes).to_lists() if block.faces else block.nodes)
            for block in blocks
        ],
        point_data=mesh.point_data,
        cell_data={name: [rows[at] for at in spans] for name, rows in mesh.cell_data.items()},
        field_data=mesh.field_data,
        point_sets=dict(mesh.point_sets),
        cell_sets={name: by_block(members) for name, members in mesh.cell_sets.items()},
        info=mesh.info or None,
    )


def as_local(mesh: meshio.Mesh | LocalMesh) -> LocalMesh:
    """A caller's mesh that is to be written or drawn, checked."""
    if isinstance(mesh, LocalMesh):
        return mesh
    if not isinstance(mesh, meshio.Mesh):
        raise InputError(
            f"mesh must be a meshio.Mesh, as from read_mesh, not a {type(mesh).__name__}"
        )
    return check(from_meshio(mesh))


def from_meshio(
    mesh: Any, index_base: int = 0, is_lenient: bool = False, is_slice: bool = False
) -> LocalMesh:
    """From a `meshio.Mesh` or a `(points, cells)` pair, whose memory the result may share.

    A caller that needs no sets `is_lenient`: it gets none, nor any data that fails to fit. A
    slice's cells name points by id, so those may be any.
    """
    if hasattr(mesh, "points") and hasattr(mesh, "cells"):
        given_points, cells = mesh.points, mesh.cells
    elif isinstance(mesh, tuple | list) and len(mesh) == 2:
        given_points, cells = mesh
    else:
        raise InputError(
            "mesh must be a meshio.Mesh, a path, a (points, cells) pair or None, not a "
            f"{type(mesh).__name__}"
        )
    points, listed = as_array(given_points, "points"), _listed_blocks(cells)
    points = points if points.ndim > 1 else points.reshape(-1, 1)
    starts = np.cumsum([0, *(len(data) for _, data in listed)])
    blocks = [
        block
        for (name, data), start in zip(listed, starts, strict=False)
        for block in (_blocks(name, data, start, index_base) if len(data) else ())
    ]
    for block in blocks:
        check_block(block, None if is_slice else len(points), index_base)
    info = getattr(mesh, "info", None)
    local = LocalMesh(points, blocks, info=info if isinstance(info, dict) else {})
    local.field_data.update(getattr(mesh, "field_data", {}))
    for name, values in _named(mesh, "point_data"):
        local.point_data[name] = as_array(values, f"the point data {name!r}")
    for name, per_block in _named(mesh, "cell_data"):
        arrays = [as_array(rows, f"the cell data {name!r}") for rows in per_block if len(rows)]
        if len({array.shape[1:] for array in arrays}) <= 1:
            local.cell_data[name] = joined(arrays)
        elif not is_lenient:
            raise BadMesh(f"the cell data {name!r} has rows of different shapes")
    check_data(local)
    if not is_lenient:
        for name, members in _named(mesh, "point_sets"):
            local.point_sets[name] = as_members(members, f"the point set {name!r}", len(points))
        for name, per_block in _named(mesh, "cell_sets"):
            local.cell_sets[name] = _positions(per_block, f"the cell set {name!r}", starts)
    return decoded(replace(local, extent="slice") if is_slice else local, index_base)


def as_members(members: object, name: str, count: int) -> Array:
    """The distinct rows that a set lists, of so many."""
    rows = as_integers(members, name).astype(np.int64, copy=False)
    wrong = (rows < 0) | (rows >= count)
    if wrong.any():
        raise BadMesh(f"{name} lists row {listing(rows[wrong])}, but there are {count} rows")
    return distinct(rows)


def _named(mesh: Any, attribute: str) -> list[tuple[str, Any]]:
    entries = getattr(mesh, attribute, {}).items()
    return [(str(name), values) for name, values in entries if name != _NO_SET]


def _positions(per_block: list[Any], name: str, starts: Array) -> Array:
    if len(per_block) >= len(starts):
        raise BadMesh(f"{name} has {len(per_block)} entries for {len(starts) - 1} blocks of cells")
    spans = zip(per_block, starts, np.diff(starts), strict=False)
    return joined([as_members(rows, name, n) + at for rows, at, n in spans if rows is not None])


def _listed_blocks(cells: Any) -> list[tuple[str, Any]]:
    try:
        entries: Any = cells.items() if isinstance(cells, Mapping) else cells
        pairs = [(one.type, one.data) if hasattr(one, "type") else one for one in entries]
        return [(name, data if len(data) else ()) for name, data in pairs]
    except (TypeError, ValueError) as error:
        raise InputError(
            'cells must be a dict or a list of pairs, such as [("triangle", connectivity)]'
        ) from error


def _blocks(cell_type: str, data: Any, start: int, index_base: int) -> list[Block]:
    """One of the caller's blocks. Polygons and polyhedra may differ in size within it."""
    shape, name = topology.shape(cell_type), f"the {cell_type} connectivity"
    cell_type, positions = str(cell_type), np.arange(start, start + len(data), dtype=np.int32)

    def from_zero(nodes: Array) -> Array:
        flat = as_integers(nodes.ravel(), name)
        return (flat - index_base if index_base else flat).reshape(nodes.shape)

    try:
        if shape == "polyhedron":
            cells = Polyhedra.of(data)
            if np.diff(cells.face_offsets).min() < 1 or np.diff(cells.corner_offsets).min() < 3:
                raise BadMesh(f"a {cell_type} has no faces, or a face with fewer than 3 nodes")
            return polyhedra(replace(cells, corners=from_zero(cells.corners)), positions, cell_type)
        if shape == "polygon" and getattr(data, "ndim", 1) != 2:
            offsets, corners = rows_of_lists(data)
            groups = by_length(offsets, from_zero(corners))
            return [Block(cell_type, nodes, positions[rows]) for rows, nodes in groups]
    except TypeError as error:
        raise InputError(
            f"{name} is not nested properly: a polygon is a list of nodes, and a polyhedron a "
            "list of polygons"
        ) from error
    return [Block(cell_type, from_zero(as_array(data, name)), positions)]
