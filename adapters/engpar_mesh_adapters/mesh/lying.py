"""Cells that are a side of another: boundary cells, or a skin of shells on a solid."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, row_of_entries, run_starts
from engpar_mesh.parallel.directory import Directory
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh.entities import Sides, match_sides
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.piece import Cells


def lying_cells(cells: Cells, points: Points, faces: list[Sides], chosen: list[str]) -> list[Sides]:
    """The faces that a cell lies on, each with just those cells. Collective on `points.comm`.

    The face may be among another rank's `faces`.
    """
    dimensions = set(map(topology.dimension, chosen))
    if not any(dimension + 1 in dimensions for dimension in dimensions):
        return []
    return _lying(cells, points, faces, {dimension - 1 for dimension in dimensions})


def sides_under(cells: Cells, points: Points, sides: list[Sides]) -> Array:
    """The id of the side that each cell, in the order given, lies on; or -1. Collective too."""
    ids = np.full(cells.count, -1)
    for some in _lying(cells, points, sides, {0, 1, 2}):
        counts, rows = some.cells()
        ids[rows] = np.repeat(some.ids, counts)
    return cells.in_given_order(ids)


def _lying(cells: Cells, points: Points, faces: list[Sides], dimensions: set[int]) -> list[Sides]:
    batches, is_corner = [], np.zeros(len(points.ids), np.int8)
    for block, span in cells.spans():
        if (dimension := topology.dimension(block.cell_type)) in dimensions:
            corners = block.nodes[:, topology.outline(block.cell_type, block.width)]
            batches.append((np.arange(span.start, span.stop), corners, dimension + 1))
            is_corner[corners] = 1
    is_corner = points.directory.combine(is_corner, "max")
    for some in faces:  # matched as if they were cells, whose rows are the faces' ids inverted
        near = is_corner[some.corners].all(axis=1)
        batches.append((~some.ids[near], some.corners[near], 1))
    rings = (
        (rows, [points.ordinals(column) for column in corners.T], least)
        for rows, corners, least in batches
    )
    return [_on_faces(points, some) for some in match_sides(points, rings)]


def _on_faces(points: Points, matched: Sides) -> Sides:
    counts, rows = matched.cells()
    sides = row_of_entries(offsets_of(counts))
    face_ids: Array = np.full(len(counts), -1)
    face_ids[sides[rows < 0]] = ~rows[rows < 0]
    face_ids = Directory(points.comm, matched.ids).combine(face_ids, "max")
    kept = np.flatnonzero((rows >= 0) & (face_ids[sides] >= 0))
    starts = run_starts(sides[kept])
    found = sides[kept][starts]
    return replace(
        matched,
        ids=face_ids[found],
        corners=matched.corners[found],
        cell_rows=rows[kept].astype(np.int32),
        order=None,
        starts=starts,
    )
