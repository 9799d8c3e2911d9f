"""The points of faces and edges, from the cells that have them. All is local."""

import numpy as np

from engpar_mesh.parallel.arrays import (
    Array,
    offsets_of,
    row_of_entries,
    run_starts,
    scramble,
    sort_with_order,
    take,
    take_rows,
)
from engpar_mesh_adapters.distributed.entity_tables import Tables, cell_blocks
from engpar_mesh_adapters.distributed.measures import cell_middles, in_space, ring_measures
from engpar_mesh_adapters.mesh.sides import fewest_corners, rings, slot_offsets, without_repeats
from engpar_mesh_adapters.model.blocks import Block, Csr


def side_corners(blocks: list[Block], kind: str) -> Csr:
    """The corners of each entry of the cells' link to this kind, as that cell winds them."""
    slots = slot_offsets(blocks, kind)
    batches = [
        batch
        for block in blocks
        for rows, slot, ring in rings(block, kind)
        for batch in without_repeats(slots[rows] + slot, ring, fewest_corners(block, kind))
    ]
    widths = np.zeros(slots[-1], np.int32)
    for kept, ring in batches:
        widths[kept] = len(ring)
    offsets = offsets_of(widths)
    corners = np.empty(offsets[-1], np.int32)
    for kept, ring in batches:
        starts = take(offsets, kept)
        for place, column in enumerate(ring):
            corners[starts + place] = column
    return offsets_of(widths[widths > 0]), corners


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
    corners = side_corners(cell_blocks(tables["cells"], type_names), "edges")[1]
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
    link = tables["cells"].links["faces"]
    listed, lefts = (
        side_corners(cell_blocks(tables["cells"], type_names), "faces"),
        is_left(tables, link),
    )
    chosen = np.empty(len(tables["faces"].ids), np.int32)
    for entries in (np.flatnonzero(~lefts), np.flatnonzero(lefts)):
        chosen[link[1][entries]] = entries
    is_turned = (_is_inward(tables, listed) == lefts)[chosen]
    offsets, corners = take_rows(*listed, chosen)
    faces, widths, ids = row_of_entries(offsets), np.diff(offsets), tables["points"].ids[corners]
    places, firsts = np.arange(len(corners)) - offsets[faces], is_turned.astype(np.int64)
    is_lowest = (ids == np.minimum.reduceat(ids, offsets[:-1])[faces]) & (widths[faces] > 2)
    firsts[faces[is_lowest]] = places[is_lowest]
    places = (firsts[faces] + np.where(is_turned[faces], -places, places)) % widths[faces]
    return offsets, corners[offsets[faces] + places]


def _is_inward(tables: Tables, listed: Csr) -> Array:
    """Whether each cell's face, as listed, winds about a normal that points into the cell.

    Mirrored cells have all their faces so. A curved surface has no outside, and keeps its order.
    """
    (offsets, corners), coords = listed, in_space(tables["points"].columns["coords"])
    cells, count = row_of_entries(tables["cells"].links["faces"][0]), len(tables["cells"].ids)
    middles = cell_middles(tables["cells"].links["points"], coords)
    normals, centres = ring_measures(listed, coords)
    outward = np.einsum("fx,fx->f", normals, centres - middles[cells])
    is_sloping = np.diff(offsets) == 2
    is_sloping &= coords[corners[offsets[:-1]], 2] != coords[corners[offsets[1:] - 1], 2]
    is_mirrored = (np.bincount(cells, outward, count) < 0) & (
        np.bincount(cells, is_sloping, count) == 0
    )
    # A polyhedron's faces may be wound any way. If all agree, each edge is passed once each way.
    following = np.arange(1, len(corners) + 1)
    following[offsets[1:] - 1] = offsets[:-1]
    here, there = scramble(corners), scramble(corners[following])
    passes = np.zeros(count, np.uint64)
    np.add.at(
        passes, np.repeat(cells, np.diff(offsets)), here * scramble(there) - there * scramble(here)
    )
    return np.asarray(np.where(passes[cells] == 0, is_mirrored[cells], outward < 0))
