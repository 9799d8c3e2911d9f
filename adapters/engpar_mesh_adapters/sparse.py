"""scipy.sparse matrices as graphs."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, issparse

from engpar_mesh.graph.assembly import assemble_graph
from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arguments import as_weights
from engpar_mesh.parallel.arrays import Array, even_starts, holders_of, offsets_of, row_of_entries
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.adjacency import Adjacency

if TYPE_CHECKING:
    from mpi4py import MPI


def from_scipy(
    matrix: Any,
    *,
    comm: MPI.Comm | None = None,
    hypergraph: bool | None = None,
    weighted: bool = False,
) -> Graph:
    """A graph whose vertices are the matrix's columns. Collective.

    The matrix is whole, on one rank or all, or each rank has a block of its rows. A square one
    gives a plain graph of "edges", with one wherever (i, j) or (j, i) is stored. Any other, or
    `hypergraph=True`, gives the hyperedges "rows". Edges weigh 1, or with `weighted` their largest
    entry's magnitude.
    """
    ranks = Comm.of(comm)
    with ranks.together("from_scipy") as agreed:
        agreed.update(hypergraph=hypergraph, weighted=bool(weighted))
        block = None if matrix is None else _canonical(matrix)
    block, is_whole = _row_block(ranks, block)
    row_starts, count = ranks.starts(block.shape[0]), block.shape[1]
    is_square = bool(row_starts[-1] == count)
    starts = row_starts if is_square and not is_whole else even_starts(count, ranks.size)
    rows = row_of_entries(block.indptr) + row_starts[ranks.rank]
    with ranks.together():
        if not is_square and hypergraph is not None and not hypergraph:
            raise InputError(
                f"a plain graph needs a square matrix, not {row_starts[-1]} by {count}"
            )
        weights = as_weights(np.abs(block.data) if weighted else None, "the matrix", rows, "row")
    if hypergraph or not is_square:
        table = _row_edges(block, int(row_starts[ranks.rank]), weights)
        ids = np.arange(starts[ranks.rank], starts[ranks.rank + 1])
        return assemble_graph(ranks, True, ids, {"weights": np.ones(len(ids))}, [table])
    offsets, columns = block.indptr, block.indices.astype(np.int64)
    if not np.array_equal(starts, row_starts):  # only some ranks had the matrix
        own = np.arange(row_starts[ranks.rank], row_starts[ranks.rank + 1])
        plan = Exchange(ranks, holders_of(starts, own))
        weights = plan.forward_ragged(offsets, weights)[1]
        offsets, columns = plan.forward_ragged(offsets, columns)
    given = weights if weighted else None
    return Adjacency(ranks, starts, offsets, columns, given, by_max=True).graph()


def _canonical(matrix: Any) -> csr_array[Any]:
    is_sparse = bool(issparse(matrix))
    if not is_sparse or matrix.ndim != 2:
        raise InputError(f"matrix must be a 2-D scipy.sparse array, not a {type(matrix).__name__}")
    block: csr_array[Any] = csr_array(matrix, copy=True)
    try:
        block.check_format()
    except ValueError as error:
        raise InputError(f"the matrix is damaged: {error}") from error
    block.sum_duplicates()
    return block


def _row_block(comm: Comm, block: csr_array[Any] | None) -> tuple[csr_array[Any], bool]:
    """This rank's rows, and whether the caller gave the matrix whole."""
    summary = None
    if block is not None:
        pattern = np.concatenate([block.indptr, block.indices], dtype=np.int64)
        summary = block.shape, zlib.crc32(block.data.data, zlib.crc32(pattern.data))
    widths = sorted(comm.union([] if block is None else [block.shape[1]]))
    if len(widths) != 1:
        raise InputError(
            f"the ranks' blocks of rows must all span the matrix's columns, but have {widths}"
            if widths
            else "matrix is None on every rank"
        )
    stack_is_square = comm.total(0 if block is None else block.shape[0]) == widths[0]
    turn, n_holders = comm.span(block is not None)
    firsts = comm.bcast(summary, comm.lowest_rank(summary) or 0)
    are_equal = not comm.any(summary not in (None, firsts))
    is_whole = n_holders == 1 or (are_equal and not stack_is_square)
    if block is None or not is_whole:
        return csr_array((0, widths[0])) if block is None else block, is_whole
    starts = even_starts(block.shape[0], n_holders)
    return block[starts[turn] : starts[turn + 1]], True


def _row_edges(block: csr_array[Any], first_row: int, weights: Array) -> EdgeTable:
    """A hyperedge for each row that has entries."""
    lengths = np.diff(block.indptr)
    rows = np.flatnonzero(lengths)
    columns = {"weights": np.maximum.reduceat(weights, block.indptr[rows])}
    return EdgeTable("rows", rows + first_row, offsets_of(lengths[rows]), block.indices, columns)
