"""How a cell's view of an edge or face differs from the entity's own."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, row_of_entries, take_rows
from engpar_mesh_adapters.distributed.corners import cell_views, first_in_each_row
from engpar_mesh_adapters.distributed.held import HeldMesh


def orientations(held: HeldMesh, kind: str) -> Array:
    """For each side of each cell, a number `o`. Local.

    Of its `n` corners, number `i` is the entity's `(o + i) % n`, or if `o < 0` its `(o - i) % n`.
    """
    cells = held.tables["cells"]
    views = cell_views(cells, held.tables["points"], held.settings.type_names, kind)
    is_listed = first_in_each_row(cells.links[kind])
    offsets, corners = take_rows(*held.leading_corners(kind), cells.links[kind][1][is_listed])
    rows, firsts, widths = row_of_entries(offsets), views[0][:-1][is_listed], np.diff(offsets)
    places = np.flatnonzero(corners == views[1][firsts][rows]) - offsets[:-1]
    following = corners[offsets[:-1] + (places + 1) % widths]
    is_along = np.where(widths > 2, following == views[1][firsts + (widths > 1)], places == 0)
    return np.where(is_along, places, places - widths).astype(np.int32)
