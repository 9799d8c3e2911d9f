"""The points of faces and edges, from the cells that have them. All is local."""

import numpy as np

from engpar_mesh.parallel.arrays import (
    Array,
    offsets_of,
    row_of_entries,
    run_starts,
    sort_with_order,
    take,
    take_rows,
)
from engpar_mesh_adapters.distributed.entity_tables import (
    EntityTable,
    Tables,
    cell_blocks,
    face_blocks,
)
from engpar_mesh_adapters.mesh.winding import listed_faces, side_corners, wound
from engpar_mesh_adapters.model.blocks import Csr


def cell_views(cells: EntityTable, points: EntityTable, type_names: list[str], kind: str) -> Csr:
    """The corners of each entry of the cells' link to this kind, as that cell winds them."""
    blocks = (
        face_blocks(cells, points, type_names)
        if kind == "faces"
        else cell_blocks(cells, type_names)
    )
    return side_corners(blocks, kind)[1]


def once_in_each_row(link: Csr) -> Csr:
    """A polyhedron, or a collapsed cell, lists a side more than once."""
    is_kept = first_in_each_row(link)
    return offsets_of(is_kept)[link[0]], link[1][is_kept]


def first_in_each_row(link: Csr) -> Array:
    """Marks the entries that repeat no earlier one of their row."""
    keys, order = sort_with_order(row_of_entries(link[0]).astype(np.int64) << 32 | link[1])
    is_first = np.zeros(len(order), bool)
    is_first[order[run_starts(keys)]] = True
    return is_first


def edge_points(tables: Tables, type_names: list[str]) -> Csr:
    """Each edge from its point with the lower id."""
    ends = np.empty((len(tables["edges"].ids), 2), np.int32)
    corners = cell_views(tables["cells"], tables["points"], type_names, "edges")[1]
    ends[tables["cells"].links["edges"][1]] = corners.reshape(-1, 2)
    ids = tables["points"].ids[ends]
    ends = np.where(ids[:, :1] > ids[:, 1:], ends[:, ::-1], ends)
    return np.arange(len(ends) + 1, dtype=np.int32) * 2, ends.ravel()


def is_left(tables: Tables, link: Csr) -> Array:
    """For each entry of a link from cells to faces, whether the cell is the face's left one."""
    lefts = take(tables["faces"].columns["cells"][:, 0], link[1])
    return np.asarray(lefts == np.repeat(tables["cells"].ids, np.diff(link[0])))


def face_points(tables: Tables, type_names: list[str]) -> Csr:
    """Each face about the normal that leaves its left cell, and from its lowest id if a ring."""
    points, link = tables["points"], tables["cells"].links["faces"]
    blocks, lefts = face_blocks(tables["cells"], points, type_names), is_left(tables, link)
    listed, is_inward = listed_faces(blocks, points.columns["coords"])
    chosen = np.empty(len(tables["faces"].ids), np.int32)
    for entries in (np.flatnonzero(~lefts), np.flatnonzero(lefts)):
        chosen[link[1][entries]] = entries
    return wound(take_rows(*listed, chosen), (is_inward == lefts)[chosen], points.ids)
