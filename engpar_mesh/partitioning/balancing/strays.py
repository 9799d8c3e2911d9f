"""Hand a part's stray pieces to the parts round them."""

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, row_of_entries
from engpar_mesh.partitioning.hypergraph.components import Components
from engpar_mesh.partitioning.hypergraph.level import Level

_LABEL_BITS = 24


def absorb_strays(level: Level, local_parts: Array, nparts: int) -> Array | None:
    """New labels for the owned vertices, or None if no piece can go anywhere. Collective.

    A whole piece that joins a part which it touches never adds volume, but it does add load.
    """
    pieces = level.components(local_parts)
    is_stray = _strays(level, pieces, nparts)
    if not level.comm.any(is_stray.any()):
        return None
    hosts = pieces.combine(_bids(level, local_parts, pieces, is_stray, nparts), np.maximum)
    if not level.comm.any((hosts >= 0).any()):
        return None
    labels = np.where(hosts >= 0, hosts & ((1 << _LABEL_BITS) - 1), pieces.parts)
    return labels.astype(np.int32)[pieces.fragment_of]


def _strays(level: Level, pieces: Components, nparts: int) -> Array:
    """Marks the fragments of the pieces that are free to move and not their part's largest."""
    comm, count, vertices = level.comm, len(pieces.parts), level.vertices
    sizes = np.bincount(pieces.fragment_of, vertices.sizes + 1e-9 / level.n_global, count)
    sizes = pieces.combine(sizes.astype(np.float64), np.add)
    largest, main = np.zeros(nparts), np.full(nparts, -1, np.int64)
    np.maximum.at(largest, pieces.parts, sizes)
    is_largest = sizes == comm.allreduce(largest, "max")[pieces.parts]
    np.maximum.at(main, pieces.parts[is_largest], pieces.leaders[is_largest])
    is_pinned = np.zeros(count, bool)
    is_pinned[pieces.fragment_of[vertices.fixed >= 0]] = True
    is_main = pieces.leaders == comm.allreduce(main, "max")[pieces.parts]
    return np.asarray(~is_main & ~pieces.combine(is_pinned, np.logical_or))


def _bids(
    level: Level, local_parts: Array, pieces: Components, is_stray: Array, nparts: int
) -> Array:
    """Per fragment, the part that it touches most, in the low bits under how much; or -1."""
    strayed = level.halo.extend(is_stray[pieces.fragment_of])
    cut = level.edges.select(level.measure_edges(local_parts, nparts).cut_edges)
    rows, shape = row_of_entries(cut.offsets), (len(is_stray), len(cut.weights))
    inside = np.flatnonzero(strayed[cut.pins] & (cut.pins < level.n_owned))
    outside = np.flatnonzero(~strayed[cut.pins] & (level.in_volume[cut.kinds] > 0)[rows])
    fragments = pieces.fragment_of[cut.pins[inside]]
    edges_of = scipy.sparse.csr_array((np.ones(len(inside)), (fragments, rows[inside])), shape)
    parts_of = scipy.sparse.csr_array(
        (np.ones(len(outside)), (rows[outside], local_parts[cut.pins[outside]])), (shape[1], nparts)
    )
    contacts = (edges_of @ parts_of).tocoo()
    bids = np.full(len(is_stray), -1, np.int64)
    np.maximum.at(bids, contacts.row, contacts.data.astype(np.int64) << _LABEL_BITS | contacts.col)
    return bids
