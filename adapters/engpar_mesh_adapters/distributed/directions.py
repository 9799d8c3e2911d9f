"""The direction of each face that the input lists, and the sign of each listing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct, stable_order, take_rows
from engpar_mesh.parallel.directory import Directory
from engpar_mesh_adapters.distributed.entity_tables import IS_LISTED, Tables
from engpar_mesh_adapters.mesh.boundary_cells import rows_within
from engpar_mesh_adapters.mesh.faces import Faces
from engpar_mesh_adapters.mesh.hanging import NO_ID
from engpar_mesh_adapters.mesh.winding import listed_faces, senses
from engpar_mesh_adapters.model.blocks import Csr, take_blocks
from engpar_mesh_adapters.model.mesh import LocalMesh, Role

# Cells go in batches, so that their faces' measures take little memory. Each batch costs a pass
# over all the cells, so there are only so many.
_FEWEST_AT_ONCE, _MOST_BATCHES = 1 << 14, 16


class Listings(NamedTuple):
    """Entries of the mesh, each with an entity that it stands for, or -1."""

    entries: Array
    ids: Array
    #: +1 where the entry is wound as the entity is.
    signs: Array


def left_rings(faces: Faces, tables: Tables, rows: Array) -> Iterator[tuple[Array, Csr, Array]]:
    """Batches of those of these faces whose left cell is here; their corners as that cell winds
    them; and whether that is about its inward normal."""
    is_wanted, ends = np.zeros(len(faces.sides.ids), bool), tables["faces"].columns["cells"]
    is_wanted[rows] = True
    near = distinct(take_rows(*faces.sides.cells, rows)[1])
    for cells in np.array_split(near, min(len(near) // _FEWEST_AT_ONCE + 1, _MOST_BATCHES)):
        listed, is_inward = listed_faces(take_blocks(faces.blocks, cells), faces.coords)
        offsets, found = take_rows(*tables["cells"].links["faces"], cells)
        is_left = ends[found, 0] == np.repeat(tables["cells"].ids[cells], np.diff(offsets))
        uses = np.flatnonzero(is_left & is_wanted[found])
        yield found[uses], take_rows(*listed, uses), is_inward[uses]


def direct_faces(mesh: LocalMesh, faces: Faces, tables: Tables) -> Listings:
    """Turn each listed interior face the way of its first listing. Collective.

    A cut face's listing stands for both sides, unless it is of a boundary: then for the one whose
    cell its normal leaves.
    """
    declared = faces.declared
    if not faces.points.comm.any(len(declared.ids)):
        return Listings(declared.entries, declared.ids, np.empty(0, np.int8))
    count, cut = len(declared.ids), np.flatnonzero(declared.twins >= 0)
    sources = np.concatenate([np.arange(count, dtype=np.int32), cut], dtype=np.int32)
    ids = np.concatenate([declared.ids, declared.twins[cut]])
    signs = _signs(faces, tables, sources, ids)
    is_kept = np.ones(len(ids), bool)
    if mesh.roles is not None:
        is_two_sided = mesh.roles[declared.entries[cut]] != Role.BOUNDARY
        is_kept[cut] = is_two_sided | (signs[cut] >= signs[count:])
        is_kept[count:] = is_two_sided | (signs[count:] >= signs[cut])
    order = np.flatnonzero(is_kept)[stable_order(sources[is_kept])] if len(cut) else slice(None)
    return Listings(declared.entries[sources[order]], ids[order], signs[order])


def _signs(faces: Faces, tables: Tables, sources: Array, ids: Array) -> Array:
    """For listings of the faces with these ids. Every direction here is one of `senses`."""
    points, table = faces.points, tables["faces"]
    ends, rows = table.columns["cells"], table.index.find(ids)
    own = senses(faces.declared.corners, points.ids)[sources]
    # The last row takes the listings of faces that are not here.
    first, outward = np.zeros((2, len(table.ids) + 1), np.int8)
    first[rows[::-1]] = own[::-1]
    is_shared = (
        points.directory.copy_counts > 1
        if points.comm.size > 1
        else np.zeros(len(points.ids), bool)
    )
    far = np.flatnonzero(np.isin(sources, rows_within(faces.declared.corners, is_shared)))
    near = rows_within(faces.sides.corners, is_shared)
    directory = Directory(points.comm, np.r_[ids[far], table.ids[near]])

    def agreed(of_listings: Array, of_faces: Array) -> list[Array]:
        """The value that is not 0 on any rank; or of several, the highest."""
        values = np.r_[of_listings, of_faces].astype(np.int64)
        values = directory.combine(np.where(values == 0, NO_ID, values), "max")
        return np.split(np.where(values == NO_ID, 0, values), [len(far)])

    turns = points.comm.sum_below(np.int64(len(ids))) + far + 1
    keys = agreed(-2 * turns + (own[far] > 0), 0 * near)[1]
    first[near] = np.where(keys == 0, 0, 2 * (keys % 2) - 1)
    listed, nothing = np.flatnonzero(first[:-1]), 0 * far
    for lefts, rings, is_inward in left_rings(faces, tables, listed):
        outward[lefts] = senses(rings, points.ids) * np.where(is_inward, -1, 1)
    outward[near] = agreed(nothing, outward[near])[1]
    normals = np.where(np.append(ends[:, 0] == ends[:, 1], True), outward, first)
    turned = np.flatnonzero(normals != outward)
    ends[turned], table.columns[IS_LISTED][listed] = ends[turned, ::-1], True
    signs: Array = normals[rows]
    signs[far] = agreed(nothing, normals[near])[0]
    return np.asarray(signs * own)
