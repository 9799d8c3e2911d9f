"""Between `Contents` and `meshio.Mesh`, with the checks that every result passes."""

from itertools import pairwise

import meshio
import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct, stable_order
from engpar_mesh.parallel.errors import listing
from engpar_mesh_adapters.cells.polyhedra import Polyhedra
from engpar_mesh_adapters.cells.types import extend_meshio, known_dimension, node_count
from engpar_mesh_adapters.files.model.contents import (
    Block,
    Contents,
    inverse,
    joined,
    one_per_type,
    polyhedra,
)
from engpar_mesh_adapters.files.support.source import BadFile

PART = "part"
FILE_ORDER = "file_order"
POINT_IDS = "point_ids"
CELL_IDS = "cell_ids"

#: Cells keep the file's order unless that takes more blocks than this.
MOST_BLOCKS = 100


def check(contents: Contents) -> Contents:
    """The contents, if they make a mesh."""
    points = contents.points
    if points.ndim != 2 or points.shape[1] > 3 or points.dtype.kind not in "iuf":
        raise BadFile(f"the points have shape {points.shape}, not up to 3 coordinates each")
    if not np.isfinite(points).all():
        wrong = np.flatnonzero(~np.isfinite(points).all(axis=1))
        raise BadFile(f"the coordinates of point {listing(wrong)} (from 0) are not finite")
    for block in filter(len, contents.blocks):
        _check_block(block, len(points))
    for kind, data, count in (
        ("point", contents.point_data, len(points)),
        ("cell", contents.cell_data, contents.n_cells),
    ):
        for name, values in data.items():
            if len(values) != count:
                raise BadFile(f"the data {name!r} has {len(values)} rows for {count} {kind}s")
    return contents


def _check_block(block: Block, n_points: int) -> None:
    nodes = block.nodes
    if known_dimension(block.type) is None:
        raise BadFile(f"cells of type {block.type!r} are not supported; remesh with another type")
    if nodes.ndim != 2 or nodes.dtype.kind not in "iu" or not nodes.shape[1]:
        raise BadFile(f"the {block.type} cells are not rows of point numbers")
    if node_count(block.type) not in (None, nodes.shape[1]):
        raise BadFile(
            f"{block.type} cells need {node_count(block.type)} points, not {nodes.shape[1]}"
        )
    if block.type == "polygon" and nodes.shape[1] < 3:
        raise BadFile(f"a polygon has only {nodes.shape[1]} points")
    if nodes.min() < 0 or nodes.max() >= n_points:
        wrong = np.unique(nodes[(nodes < 0) | (nodes >= n_points)])
        raise BadFile(
            f"{block.type} cells use point {listing(wrong)} (from 0), "
            f"but there are {n_points} points"
        )


def to_mesh(contents: Contents, most_blocks: int = MOST_BLOCKS) -> meshio.Mesh:
    """A block for each run of a type; or, if those are too many, for each type.

    Polyhedra stay arrays, which only this package understands. See `with_face_lists`.
    """
    extend_meshio()
    blocks = one_per_type(contents.blocks)
    runs = _runs(blocks, most_blocks)
    data = {name: values for name, values in contents.cell_data.items() if name != FILE_ORDER}
    rows: list[Array] | list[slice]
    if runs is None:
        rows = [block.positions for block in blocks]
        data[FILE_ORDER] = np.arange(contents.n_cells)
    else:
        blocks = runs
        rows = [slice(block.positions[0], block.positions[-1] + 1) for block in blocks]
    return meshio.Mesh(
        contents.points,
        [(block.type, _meshio_cells(block)) for block in blocks],
        point_data=dict(contents.point_data),
        cell_data={name: [values[at] for at in rows] for name, values in data.items()},
        field_data=dict(contents.field_data),
        point_sets=dict(contents.point_sets),
        cell_sets={
            name: [_rows_in(block, members) for block in blocks]
            for name, members in contents.cell_sets.items()
        },
    )


def _runs(blocks: list[Block], most: int) -> list[Block] | None:
    breaks = [_breaks(block.positions) for block in blocks]
    if sum(map(len, breaks)) + len(blocks) > max(most, len(blocks)):
        return None
    runs = [
        block[begin:end]
        for block, cuts in zip(blocks, breaks, strict=True)
        for begin, end in pairwise([0, *cuts.tolist(), len(block)])
    ]
    return sorted(runs, key=lambda run: int(run.positions[0]))


def _is_run(ascending: Array) -> bool:
    return bool(ascending[-1] - ascending[0] == len(ascending) - 1)


def _breaks(positions: Array) -> Array:
    return positions[:0] if _is_run(positions) else np.flatnonzero(np.diff(positions) > 1) + 1


def _rows_in(block: Block, members: Array) -> Array:
    """The block's rows that are in a set of ascending positions."""
    first, last = block.positions[[0, -1]]
    near: Array = members[members.searchsorted(first) : members.searchsorted(last, "right")]
    if _is_run(block.positions):
        return near - int(first) if first else near
    rows: Array = block.positions.searchsorted(near)
    return rows.compress(block.positions[rows] == near)


def _meshio_cells(block: Block) -> Array | Polyhedra:
    return block.nodes if block.faces is None else block.faces.on(block.nodes)


def with_face_lists(mesh: meshio.Mesh) -> meshio.Mesh:
    """The same mesh, changed so that its polyhedra are the lists that meshio and users expect."""
    for block in mesh.cells:
        if isinstance(block.data, Polyhedra):
            block.data = block.data.to_lists()
    return mesh


def file_positions(mesh: meshio.Mesh) -> Array:
    """For the cells, block by block, their places in the source file."""
    if FILE_ORDER not in mesh.cell_data or not mesh.cells:
        return np.arange(sum(map(len, mesh.cells)))
    # Ranked, because the caller may have dropped cells since the file was read.
    order = np.concatenate(mesh.cell_data[FILE_ORDER]).astype(np.int64)
    return inverse(stable_order(order), len(order))


def to_contents(mesh: meshio.Mesh) -> Contents:
    """The mesh's contents, with positions that count its cells block by block."""
    starts = np.cumsum([0, *map(len, mesh.cells)])
    blocks = []
    for cells, (begin, end) in zip(mesh.cells, pairwise(starts), strict=True):
        if cells.type.startswith("polyhedron"):
            blocks += polyhedra(Polyhedra.of(cells.data), np.arange(begin, end))
        elif begin < end:
            blocks.append(Block(cells.type, np.asarray(cells.data), np.arange(begin, end)))
    return Contents(
        np.asarray(mesh.points),
        blocks,
        {name: np.asarray(values) for name, values in mesh.point_data.items()},
        {name: _cell_rows(name, values) for name, values in mesh.cell_data.items()},
        {name: np.asarray(members, np.int64) for name, members in mesh.point_sets.items()},
        {
            name: _set_positions(members, starts)
            for name, members in mesh.cell_sets.items()
            if name != "gmsh:bounding_entities"  # meshio keeps entity tags there, not cells
        },
        dict(mesh.field_data),
    )


def _cell_rows(name: str, per_block: list[Array]) -> Array:
    arrays = [np.asarray(values) for values in per_block if len(values)]
    if len({array.shape[1:] for array in arrays}) > 1:
        raise BadFile(f"the cell data {name!r} has rows of different shapes")
    return joined(arrays)


def _set_positions(per_block: list[Array | None], starts: Array) -> Array:
    members = [
        np.asarray(rows, np.int64) + start
        for rows, start in zip(per_block, starts, strict=False)
        if rows is not None
    ]
    return distinct(joined(members))
