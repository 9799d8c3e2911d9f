"""What finite volumes need. Sides are straight between the corners."""

from dataclasses import dataclass

import numpy as np

from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.distributed.corners import is_left
from engpar_mesh_adapters.distributed.entity_tables import Tables, cell_blocks
from engpar_mesh_adapters.distributed.measures import cell_middles, divided, in_space, ring_measures
from engpar_mesh_adapters.model.blocks import Csr


@dataclass(frozen=True, eq=False)
class Geometry:
    """A row per held cell or face. Vectors have as many columns as the mesh's coordinates."""

    #: In two dimensions areas, and in one lengths.
    volumes: Array
    cell_centres: Array
    face_centres: Array
    #: Times the face's area, from its left cell to its right.
    normals: Array


def measure(tables: Tables, type_names: list[str], faces: Csr, face_points: Csr) -> Geometry:
    """`faces` links each cell to its distinct ones. Local."""
    given, dimensions = tables["points"].columns["coords"], set(map(topology.dimension, type_names))
    if len(dimensions) > 1 or not max(dimensions, default=0) <= given.shape[1] <= 3:
        raise InputError(
            "geometry needs cells of one dimension, and from so many coordinates up to 3; this "
            f"mesh has {', '.join(type_names)}, and {given.shape[1]} coordinates"
        )
    coords, cells, lefts = in_space(given), row_of_entries(faces[0]), is_left(tables, faces)
    normals, face_centres = ring_measures(face_points, coords)
    if dimensions == {3}:
        middles = cell_middles(tables["cells"].links["points"], coords)
        heights = face_centres[faces[1]] - middles[cells]
        cones = np.einsum("fx,fx->f", heights, normals[faces[1]]) * np.where(lefts, 1, -1) / 3
        volumes = np.bincount(cells, cones, len(middles)).astype(np.float64)
        moments = [np.bincount(cells, 0.75 * cones * axis, len(middles)) for axis in heights.T]
        centres = middles + divided(np.column_stack(moments), volumes)
    else:
        spans, centres = _spans(tables, type_names, coords)
        volumes, beside = np.linalg.norm(spans, axis=1), np.empty(len(normals), np.int32)
        signs = np.empty((len(normals), 1))
        for entries, sign in ((~lefts, -1), (lefts, 1)):
            beside[faces[1][entries]], signs[faces[1][entries]] = cells[entries], sign
        if dimensions == {2}:
            ends = coords[face_points[1].reshape(-1, 2)]
            upwards = np.where(
                np.any(spans[:, :2], axis=1, keepdims=True), divided(spans, volumes), [0, 0, 1]
            )
            normals = np.cross(ends[:, 1] - ends[:, 0], upwards[beside])
        else:
            outwards = face_centres - centres[beside]
            normals = signs * divided(outwards, np.linalg.norm(outwards, axis=1))
    width = given.shape[1]
    return Geometry(volumes, *(rows[:, :width] for rows in (centres, face_centres, normals)))


def _spans(tables: Tables, type_names: list[str], coords: Array) -> tuple[Array, Array]:
    """For cells of up to two dimensions: a vector as long as each is large, and its centroid."""
    spans, centres = np.zeros((2, len(tables["cells"].ids), 3))
    for block in cell_blocks(tables["cells"], type_names):
        rows = block.positions
        corners = block.nodes[:, topology.outline(block.type, block.width)]
        rings = np.arange(len(rows) + 1) * corners.shape[1], corners.ravel()
        spans[rows], centres[rows] = ring_measures(rings, coords)
        if corners.shape[1] == 2:
            spans[rows] = coords[corners[:, 1]] - coords[corners[:, 0]]
    return spans, centres
