"""Which way faces and solids are wound, for files that leave it open."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct, row_of_entries
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.files.building.orientation import mirrored, volume_signs
from engpar_mesh_adapters.files.support.ranks import ALONE, Ranks
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.mesh import LocalMesh, in_3d


def inward_faces(
    points: Array,
    corner_offsets: Array,
    corners: Array,
    face_offsets: Array,
    cell_faces: Array,
    ranks: Ranks = ALONE,
) -> Array:
    """For each face of each cell, whether its normal points to the middle of that cell."""
    slab, used = ranks.slab(len(points)), distinct(corners)
    if len(used) and (used[0] < 0 or used[-1] >= slab.total):
        raise BadFile(f"a face uses a point that is not among the {slab.total}")
    points, corners = slab.fetch(points, used), IdIndex(used).find(corners)
    starts, widths = corner_offsets[:-1], np.diff(corner_offsets)
    following = np.arange(1, len(corners) + 1)
    following[corner_offsets[1:] - 1] = starts
    # Coordinates that are not finite are refused later, with their point's number.
    with np.errstate(all="ignore"):
        places = in_3d(points)[corners]
        centres = np.add.reduceat(places, starts) / widths[:, None]
        spokes = places - np.repeat(centres, widths, axis=0)
        normals = np.add.reduceat(np.cross(spokes, spokes[following]), starts)
        centres, cell_of = centres[cell_faces], row_of_entries(face_offsets)
        middles = np.add.reduceat(centres, face_offsets[:-1]) / np.diff(face_offsets)[:, None]
        return np.asarray(((middles[cell_of] - centres) * normals[cell_faces]).sum(axis=1) > 0)


def turn_inverted_solids(mesh: LocalMesh) -> None:
    """For formats in which a solid is valid either way round. The mesh must have passed `check`."""
    for block in mesh.blocks:
        if block.dimension == 3 and (is_inverted := volume_signs(mesh.points, block) < 0).any():
            block.nodes[is_inverted] = mirrored(block[is_inverted]).nodes
