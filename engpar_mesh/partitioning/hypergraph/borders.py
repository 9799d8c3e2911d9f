"""Which parts touch."""

import numpy as np
import scipy.sparse

from engpar_mesh.parallel.arrays import Array, distinct_pairs, row_of_entries, take
from engpar_mesh.partitioning.hypergraph.level import Level


def borders(level: Level, local_parts: Array, nparts: int) -> tuple[Array, Array, Array]:
    """Both ways round, the parts that this rank's edges join, and the weight of those edges.

    An edge counts as a chain of its parts, as a clique of them could be far too large.
    """
    cut = level.measure_edges(local_parts, nparts).cut_edges
    edges = level.edges.select(cut[level.counted[cut]])
    rows, touched = distinct_pairs(row_of_entries(edges.offsets), take(local_parts, edges.pins))
    follows = np.flatnonzero(rows[1:] == rows[:-1])
    pairs = touched[follows], touched[follows + 1]
    chains = scipy.sparse.csr_array((edges.weights[rows[follows]], pairs), (nparts, nparts))
    both = (chains + chains.T).tocoo()
    return both.row.astype(np.int32), both.col.astype(np.int32), both.data
