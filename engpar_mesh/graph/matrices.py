"""A rank's edges as scipy.sparse arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from engpar_mesh.graph.table import EdgeTable

if TYPE_CHECKING:  # each function imports it, since most uses of a graph need no scipy
    from scipy.sparse import csr_array


def pin_matrix(table: EdgeTable, vertex_count: int) -> csr_array[Any]:
    """Edges by vertices, on the table's own arrays: unsorted, with repeats, and read-only."""
    from scipy.sparse import csr_array

    marks = np.ones(len(table.pins), bool)
    return csr_array((marks, table.pins, table.offsets), (len(table.ids), vertex_count))


def incidence(table: EdgeTable, vertex_count: int) -> csr_array[Any]:
    """Edges by vertices, with a 1 for each distinct pin."""
    from scipy.sparse import csr_array

    matrix = pin_matrix(table, vertex_count).copy()
    matrix.sum_duplicates()
    return csr_array((np.ones(matrix.nnz, np.int32), matrix.indices, matrix.indptr), matrix.shape)


def adjacency(table: EdgeTable, vertex_count: int) -> csr_array[Any]:
    """Vertices by vertices, with a 1 where two different ones share an edge."""
    from scipy.sparse import csr_array

    pins = pin_matrix(table, vertex_count).copy()
    matrix = csr_array(pins.T.tocsr() @ pins)
    rows = np.repeat(np.arange(vertex_count, dtype=np.int32), np.diff(matrix.indptr))
    matrix.data[matrix.indices == rows] = False
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix.astype(np.int32)
