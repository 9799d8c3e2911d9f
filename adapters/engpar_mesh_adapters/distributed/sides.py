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
from engpar_mesh_adapters.distributed.measures import cell_middles, in_space, ring_measures
from engpar_mesh_adapters.distributed.stock import Ragged, Rows, Stock, cell_blocks
from engpar_mesh_adapters.mesh.entities import fewest_corners, rings, slot_counts, without_repeats


def side_corners(cells: Rows, type_names: list[str], kind: str) -> Ragged:
    """The corners of each entry of the cells' link to this kind, as that cell winds them."""
    blocks, counts = list(cell_blocks(cells, type_names)), np.zeros(len(cells.ids), np.int32)
    for rows, block in blocks:
        counts[rows] = slot_counts(block, kind)
    slots = offsets_of(counts)
    batches = [
        batch
        for rows, block in blocks
        for at, slot, ring in rings(block, kind)
        for batch in without_repeats(slots[rows[at]] + slot, ring, fewest_corners(block, kind))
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


def once_in_each_row(link: Ragged) -> Ragged:
    """A polyhedron, or a collapsed cell, lists a side more than once."""
    offsets, entries = link
    rows = row_of_entries(offsets)
    keys, order = sort_with_order(rows.astype(np.int64) << 32 | entries)
    is_kept = np.zeros(len(entries), bool)
    is_kept[order[run_starts(keys)]] = True
    return offsets_of(np.bincount(rows[is_kept], minlength=len(offsets) - 1)), entries[is_kept]


def edge_points(stock: Stock, type_names: list[str]) -> Ragged:
    """Each edge from its point with the lower id."""
    ends = np.empty((len(stock["edges"].ids), 2), np.int32)
    corners = side_corners(stock["cells"], type_names, "edges")[1]
    ends[stock["cells"].links["edges"][1]] = corners.reshape(-1, 2)
    ids = stock["points"].ids[ends]
    ends = np.where(ids[:, :1] > ids[:, 1:], ends[:, ::-1], ends)
    return np.arange(len(ends) + 1, dtype=np.int32) * 2, ends.ravel()


def is_left(stock: Stock, link: Ragged) -> Array:
    """For each entry of a link from cells to faces, whether the cell is the face's left one."""
    lefts = take(stock["faces"].columns["cells"][:, 0], link[1])
    return np.asarray(lefts == np.repeat(stock["cells"].ids, np.diff(link[0])))


def face_points(stock: Stock, type_names: list[str]) -> Ragged:
    """Each face about the normal that leaves its left cell, and from its lowest id if a ring."""
    link = stock["cells"].links["faces"]
    listed, lefts = side_corners(stock["cells"], type_names, "faces"), is_left(stock, link)
    chosen = np.empty(len(stock["faces"].ids), np.int32)
    for entries in (np.flatnonzero(~lefts), np.flatnonzero(lefts)):
        chosen[link[1][entries]] = entries
    is_turned = (_is_inward(stock, listed) == lefts)[chosen]
    offsets, corners = take_rows(*listed, chosen)
    faces, widths, ids = row_of_entries(offsets), np.diff(offsets), stock["points"].ids[corners]
    places, firsts = np.arange(len(corners)) - offsets[faces], is_turned.astype(np.int64)
    is_lowest = (ids == np.minimum.reduceat(ids, offsets[:-1])[faces]) & (widths[faces] > 2)
    firsts[faces[is_lowest]] = places[is_lowest]
    places = (firsts[faces] + np.where(is_turned[faces], -places, places)) % widths[faces]
    return offsets, corners[offsets[faces] + places]


def _is_inward(stock: Stock, listed: Ragged) -> Array:
    """Whether each cell's face, as listed, winds about a normal that points into the cell.

    Mirrored cells have all their faces so. A curved surface has no outside, and keeps its order.
    """
    (offsets, corners), coords = listed, in_space(stock["points"].columns["coords"])
    cells, count = row_of_entries(stock["cells"].links["faces"][0]), len(stock["cells"].ids)
    middles = cell_middles(stock["cells"].links["points"], coords)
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
