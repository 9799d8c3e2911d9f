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


def with_periodic(contents: Contents, ids: Array, pairs: Array) -> Contents:
    """Add pairs that are given as the points' ids. A piece may lack some of those points."""
    if not len(pairs):
        return contents
    pairs = np.unique(pairs, axis=0)
    members, ends = np.unique(pairs, return_inverse=True)
    first, second = ends.reshape(-1, 2).T
    links = coo_array((np.ones(len(pairs)), (first, second)), shape=(len(members),) * 2)
    _, labels = connected_components(links, directed=False)
    rows = IdIndex(ids).find(members).astype(np.int64)
    groups = np.full(len(ids), -1)
    groups[rows[rows >= 0]] = labels[rows >= 0]
    held = np.column_stack([rows[first], rows[second]])
    return replace(
        contents,
        point_data=contents.point_data | {GROUPS: groups},
        field_data=contents.field_data | {PAIRS: held[(held >= 0).all(axis=1)]},
    )
