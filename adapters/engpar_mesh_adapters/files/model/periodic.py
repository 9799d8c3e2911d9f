"""Periodic pairs of points, and the groups that keep them in one part."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.files.model.contents import Contents

PAIRS = "periodic_pairs"
GROUPS = "periodic_group"
#: In a piece, the pairs by `point_ids`, since the other point may be on another rank.
ID_PAIRS = "periodic_point_ids"
#: Rows of one face's corners and then its partner's. A short face repeats its last corner.
FACE_PAIRS = "periodic_faces"
#: Cell data in a piece: one number on the two boundary cells of a pair, and -1 elsewhere.
PAIR_LABELS = "periodic_face_pair"


def linked_groups(pairs: Array) -> tuple[Array, Array, Array]:
    """The distinct ids; the pairs as places among those; and a label for each linked group."""
    members, ends = np.unique(pairs, return_inverse=True)
    ends = ends.reshape(-1, 2)
    links = coo_array((np.ones(len(pairs)), tuple(ends.T)), shape=(len(members),) * 2)
    return members, ends, connected_components(links, directed=False)[1]


def with_periodic(contents: Contents, ids: Array, pairs: Array) -> Contents:
    """Add pairs that are given as the points' ids. A piece may lack some of those points."""
    if not len(pairs):
        return contents
    members, ends, labels = linked_groups(np.unique(pairs, axis=0))
    rows = IdIndex(ids).find(members).astype(np.int64)
    groups = np.full(len(ids), -1)
    groups[rows[rows >= 0]] = labels[rows >= 0]
    held = rows[ends]
    return replace(
        contents,
        point_data=contents.point_data | {GROUPS: groups},
        field_data=contents.field_data | {PAIRS: held[(held >= 0).all(axis=1)]},
    )
