"""The graphs of METIS and the hypergraphs of hMETIS. They count from 1."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.metis import (
    check_unlisted,
    from_zero,
    header_and_rows,
    squeezed,
)
from engpar_mesh_adapters.files.graphs.arcs import one_of_each_pair
from engpar_mesh_adapters.files.support.numbers import Rows
from engpar_mesh_adapters.files.support.source import BadFile


@dataclass(frozen=True)
class GraphLists:
    """A whole graph whose vertices and edges count from 0."""

    is_hypergraph: bool
    vertex_weights: Array
    degrees: Array
    pins: Array
    edge_weights: Array


def read_metis_graph(path: Path) -> GraphLists:
    """A `.graph` file. Vertex sizes, which METIS uses only for its volume, are skipped."""
    (count, n_edges, code, n_weights), rows = header_and_rows(
        path, 2, 4, "vertices edges [fmt [ncon]]"
    )
    if code not in (0, 1, 10, 11, 100, 101, 110, 111) or (n_weights > 1 and code % 100 < 10):
        raise BadFile(f"fmt {code:03} with ncon {n_weights} is not a METIS graph format")
    n_sizes, n_weights, stride = code // 100, code // 10 % 10 * max(n_weights, 1), 1 + code % 10
    check_unlisted(count, rows, "vertices")
    rows = _vertex_lines(rows, count, code < 10 and rows.lengths.sum() == 2 * n_edges * stride)
    rows.expect(count, "vertex lines")
    weights = (
        rows.columns(n_sizes + n_weights, "the line of vertex") if code > 1 and count else None
    )
    lengths, listed = rows.after(n_sizes + n_weights)
    if (lengths % stride).any() or len(listed) != 2 * n_edges * stride:
        raise BadFile(
            f"the header gives {n_edges} edges, each listed twice, but the lines list "
            f"{len(listed) / stride:.10g}; the file is cut off, or its edge count or fmt is wrong"
        )
    sources = np.repeat(np.arange(count), lengths // stride)
    targets = from_zero(listed[::stride], count, "neighbour")
    edge_weights = listed[1::2] if stride == 2 else np.ones(len(sources))
    once = one_of_each_pair(np.arange(len(sources)), sources + 1, targets + 1, edge_weights)
    return GraphLists(
        False,
        np.ones(count) if weights is None or not n_weights else squeezed(weights[:, n_sizes:]),
        np.full(n_edges, 2),
        np.column_stack([sources[once], targets[once]]).ravel(),
        edge_weights[once],
    )


def _vertex_lines(rows: Rows, count: int, has_every_edge: bool) -> Rows:
    """A blank line is a vertex without edges, unless the lines only add up otherwise."""
    if len(rows) < count and has_every_edge:  # editors drop blank lines at the end
        missing = (0, count - len(rows))
        return Rows(rows.values, np.pad(rows.starts, missing), np.pad(rows.lengths, missing))
    return rows[rows.lengths > 0] if rows.lengths[count:].any() else rows[:count]


def read_hmetis(path: Path) -> GraphLists:
    """A `.hgr` file."""
    (n_edges, count, code), rows = header_and_rows(path, 2, 3, "hyperedges vertices [fmt]")
    if code not in (0, 1, 10, 11):
        raise BadFile(f"fmt {code} is not one of hMETIS's: 0, 1, 10 or 11")
    check_unlisted(count, rows, "vertices")
    rows = rows[rows.lengths > 0]
    rows.expect(n_edges + count * (code >= 10), "lines of hyperedges and vertex weights")
    edges, weighted = rows[:n_edges], rows[n_edges:]
    first = edges.columns(1 + code % 10, "hyperedge")[:, 0]
    degrees, pins = edges.after(code % 10)
    if len(np.unique(weighted.lengths)) > 1:
        raise BadFile("the vertices have different numbers of weights")
    width = int(weighted.lengths.max(initial=1))
    return GraphLists(
        True,
        squeezed(weighted.columns(width, "vertex")) if code >= 10 else np.ones(count),
        degrees,
        from_zero(pins, count, "pin"),
        first if code % 10 else np.ones(n_edges),
    )
