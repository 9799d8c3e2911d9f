"""Plain graphs from (row, column) entries, as adjacency lists and sparse matrices have them."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import Array, chunks, offsets_of
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError

# A pair of vertex numbers must fit in one int64.
MAX_VERTICES = math.isqrt(np.iinfo(np.int64).max)


def check_vertex_count(count: int) -> None:
    if count >= MAX_VERTICES:
        raise InputError(f"{count} vertices exceed this adapter's limit of {MAX_VERTICES - 1}")


def sharing(incidence: "csr_array[Any]", count: int, needed: Array) -> tuple[Array, Array]:
    """Pairs of columns that share as many rows as one of the two needs.

    The first of each pair is below `count`, and they come in its order.
    """
    users = incidence.astype(bool).astype(np.int32)
    used = users.T.tocsr()[:count]
    firsts, seconds = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for chunk in chunks(count):  # most pairs that share a row share too few, so never hold all
        shared = (used[chunk] @ users).tocoo()
        first, second = shared.row + chunk.start, shared.col
        is_kept = (first != second) & (shared.data >= np.minimum(needed[first], needed[second]))
        firsts.append(first[is_kept])
        seconds.append(second[is_kept])
    return np.concatenate(firsts), np.concatenate(seconds)


class Pairs:
    """Entries off the diagonal, where (i, j) and (j, i) are copies of one edge. Collective."""

    def __init__(self, comm: Comm, rows: Array, columns: Array) -> None:
        self._ends = np.stack([np.minimum(rows, columns), np.maximum(rows, columns)], 1)
        self.is_upward: Array = rows < columns
        self.directory = Directory(comm, self._ends[:, 0] * MAX_VERTICES + self._ends[:, 1])

    def table(self, weights: Array, first_id: int = 0) -> EdgeTable:
        """Each edge once, numbered in the order of its ends. No entry may be repeated."""
        is_chosen = self.is_upward | (self.directory.copy_counts == 1)
        ids = self.directory.count_below(is_chosen.astype(np.int8))[0][is_chosen] + first_id
        offsets = offsets_of(np.full(len(ids), 2))
        pins = self._ends[is_chosen].ravel()
        return EdgeTable("edges", ids, offsets, pins, {"weights": weights[is_chosen]})
