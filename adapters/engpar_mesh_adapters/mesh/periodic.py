"""Which faces are periodic partners: the file's own pairs, or those that its pairs of points imply.

Periodic faces are a surface, so they are few enough for one rank to match and for all to know.
"""

import numpy as np

from engpar_mesh.parallel.arguments import as_array, as_ids
from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import allgather_rows, gather_rows
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.mesh.entities import Sides
from engpar_mesh_adapters.mesh.lying import sides_under
from engpar_mesh_adapters.mesh.matching import Points, find_rows
from engpar_mesh_adapters.mesh.notices import warn
from engpar_mesh_adapters.mesh.periodic_maps import PointPairs
from engpar_mesh_adapters.mesh.piece import Cells, Piece

PAIRS, FACE_PAIRS = "periodic_pairs", "periodic_faces"
ID_PAIRS, PAIR_LABELS = "periodic_point_ids", "periodic_face_pair"
_NO_PAIRS = np.empty((0, 2), np.int64)


def pair_faces(comm: Comm, piece: Piece, faces: list[Sides], points: Points) -> Array:
    """All periodic pairs, as rows of two face ids with the lower first. Collective.

    `faces` are the piece's. The ranks that they were matched over, those of `points`,
    all get the same rows. The points' coordinates must have one width on all of them.
    """
    holders = points.comm
    with comm.together():
        listed = _listed_faces(piece, faces)
        by_id = _table(piece, ID_PAIRS, 2, are_indices=False)
        point_pairs = np.concatenate([by_id, piece.points.ids[_table(piece, PAIRS, 2)]])
    pairs, has_point_pairs = allgather_rows(holders, listed), comm.any(len(point_pairs))
    if comm.any(PAIR_LABELS in piece.source.cell_data):
        pairs = np.concatenate([pairs, _labelled_faces(comm, piece, faces, points)])
    if has_point_pairs and not comm.any(len(pairs)):
        links = PointPairs(allgather_rows(holders, point_pairs))
        found = [_mapped_faces(piece, some, links, holders) for some in faces]
        with comm.together():
            pairs = np.concatenate([_NO_PAIRS, *(links.match(*some) for some in found)])
        pairs = allgather_rows(holders, pairs)
        if not comm.any(len(pairs)):
            warn(
                "periodic=True joins nothing: the mesh pairs points, but no two boundary faces, as "
                'where it has a halo of copied cells; use groups="periodic_group" instead'
            )
    # The two sides of a cyclic baffle are on the same points, and so one face already.
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
    with comm.together():
        if len(distinct(pairs)) < pairs.size:
            ids, counts = np.unique(pairs, return_counts=True)
            raise InputError(
                f"face {listing(ids[counts > 1])} has more than one periodic partner; pair each "
                "boundary with one other"
            )
    return pairs


def partners_of(face_ids: Array, pairs: Array) -> Array:
    """The id of each face's partner, or -1."""
    places = IdIndex(pairs.ravel()).find(face_ids)
    return np.append(pairs[:, ::-1].ravel(), -1)[places]


def _table(piece: Piece, name: str, width: int | None, are_indices: bool = True) -> Array:
    """A table in the field data, with two halves to each row. Indices come back from 0."""
    table = as_array(piece.source.field_data.get(name, _NO_PAIRS), name)
    if not table.size:
        return _NO_PAIRS
    if table.ndim != 2 or table.shape[1] % 2 or width not in (None, table.shape[1]):
        raise InputError(f"{name} has shape {table.shape}, but needs a row for each pair")
    table = as_ids(table.ravel(), name).reshape(table.shape)
    if not are_indices:
        return table
    table -= piece.source.index_base
    wrong = (table < 0) | (table >= len(piece.points.ids))
    if wrong.any():
        raise InputError(
            f"{name} names point {listing(distinct(table[wrong]) + piece.source.index_base)}, but "
            f"there are {len(piece.points.ids)} points"
        )
    return table


def _listed_faces(piece: Piece, faces: list[Sides]) -> Array:
    """The pairs that the mesh lists by their corners. A short face repeats its last corner."""
    table = _table(piece, FACE_PAIRS, None)
    corners = np.sort(table.reshape(-1, table.shape[1] // 2), axis=1)
    is_new = np.ones(corners.shape, bool)
    is_new[:, 1:] = corners[:, 1:] != corners[:, :-1]
    widths, ids = is_new.sum(axis=1), np.full(len(corners), -1)
    is_listed = np.zeros(len(piece.points.ids), bool)
    is_listed[corners] = True
    for some in faces:
        width = some.corners.shape[1]
        if (fits := widths == width).any():
            near = _all_marked(some.corners, is_listed)
            wanted = corners[fits][is_new[fits]].reshape(-1, width)
            places = find_rows(np.sort(some.corners[near], axis=1), wanted)
            ids[fits] = np.append(some.ids[near], -1)[places]
    if (ids < 0).any():
        rows = distinct(np.flatnonzero(ids < 0) // 2)
        raise InputError(f"row {listing(rows)} of {FACE_PAIRS} names a face that no cell has")
    return ids.reshape(-1, 2)


def _labelled_faces(comm: Comm, piece: Piece, faces: list[Sides], points: Points) -> Array:
    """The pairs whose boundary cells have one label, as a distributed mesh writes them."""
    source = piece.source
    with comm.together():
        source = source.choose(
            set(source.cell_types) - {source.cells[at][0] for at in source.chosen}
        )
        cells, labels = Cells(source), as_ids(source.per_cell(PAIR_LABELS, "periodic"), PAIR_LABELS)
    rows = np.column_stack([labels, sides_under(cells, points, faces)])
    rows = np.unique(allgather_rows(points.comm, rows[(rows >= 0).all(axis=1)]), axis=0)
    with comm.together():
        labels, counts = np.unique(rows[:, 0], return_counts=True)
        if (counts != 2).any():
            raise InputError(
                f"{PAIR_LABELS} gives the label {listing(labels[counts != 2])} to other than two "
                "faces; give each pair a label of its own"
            )
    return rows[:, 1].reshape(-1, 2)


def _all_marked(corners: Array, marks: Array) -> Array:
    rows = np.flatnonzero(marks[corners[:, 0]])
    return rows[marks[corners[rows]].all(axis=1)]


def _mapped_faces(
    piece: Piece, faces: Sides, links: PointPairs, holders: Comm
) -> tuple[Array, Array, Array]:
    """On the first holder: the ids, corners and their coordinates of the boundary faces whose
    corners are all in pairs."""
    members = links.index.find(piece.points.ids)
    rows = _all_marked(faces.corners, members >= 0)
    counts, cells = faces.cells()
    is_outer = counts[rows] == 1
    # Overlapping pieces list a boundary face twice, and a face between two pieces is none.
    cell_ids = np.where(is_outer, piece.cells.ids[cells[(np.cumsum(counts) - 1)[rows]]], 0)
    corners = faces.corners[rows]
    ids, cell_ids, is_outer, members, coords = (
        gather_rows(holders, values)
        for values in (
            faces.ids[rows],
            cell_ids,
            is_outer,
            members[corners],
            piece.points.columns["coords"][corners],
        )
    )
    _, firsts, copies = np.unique(ids, return_index=True, return_inverse=True)
    is_inner = ~is_outer | (cell_ids != cell_ids[firsts[copies]])
    kept = firsts[np.bincount(copies, is_inner, len(firsts)) == 0]
    return ids[kept], members[kept], coords[kept]
