"""The text files of METIS and hMETIS: meshes, graphs and hypergraphs. They count from 1."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh.parallel.errors import listing
from engpar_mesh_adapters.files.arcs import one_of_each_pair
from engpar_mesh_adapters.files.contents import Block, Contents, groups_of
from engpar_mesh_adapters.files.numbers import Rows, windows
from engpar_mesh_adapters.files.source import BadFile, read_text

# A vertex that no line mentions takes no room, so a header alone could exhaust the memory.
_MOST_UNLISTED = 10**6
_PLANE = {1: "vertex", 2: "line", 3: "triangle", 4: "quad"}
_SOLID = {4: "tetra", 5: "pyramid", 6: "wedge", 8: "hexahedron"}
_SOLID |= {10: "tetra10", 20: "hexahedron20", 27: "hexahedron27"}
_CELLS_SAMPLED = 2000


@dataclass(frozen=True)
class GraphLists:
    """A whole graph whose vertices and edges count from 0."""

    is_hypergraph: bool
    vertex_weights: Array
    degrees: Array
    pins: Array
    edge_weights: Array


def _header_and_rows(path: Path, least: int, most: int, form: str) -> tuple[list[int], Rows]:
    """The header, padded with zeros, and the other lines, blank ones included."""
    text = re.sub(rb"(?m)^[ \t]*%.*\n?", b"", read_text(path)).lstrip()
    rows = Rows.of(text, int, "the file (not counting comments)", blanks=True)
    header = rows.values[: rows.lengths[0]].tolist()
    if not least <= len(header) <= most or min(header) < 0:
        raise BadFile(f"the first line must be '{form}', not '{listing(header)}'")
    return header + [0] * (most - len(header)), rows[1:]


def _from_zero(numbers: Array, count: int, what: str) -> Array:
    wrong = (numbers < 1) | (numbers > count)
    if wrong.any():
        raise BadFile(f"{what} {listing(numbers[wrong])} is not from 1 to {count}")
    return numbers - 1


def _check_unlisted(count: int, rows: Rows, what: str) -> None:
    if count > min(len(rows.values) + _MOST_UNLISTED, MAX_LOCAL):
        raise BadFile(f"{count} {what} are far more than a file of this size can mention")


def read_metis_graph(path: Path) -> GraphLists:
    """A `.graph` file. Vertex sizes, which METIS uses only for its volume, are skipped."""
    (count, n_edges, code, n_weights), rows = _header_and_rows(
        path, 2, 4, "vertices edges [fmt [ncon]]"
    )
    if code not in (0, 1, 10, 11, 100, 101, 110, 111) or (n_weights > 1 and code % 100 < 10):
        raise BadFile(f"fmt {code:03} with ncon {n_weights} is not a METIS graph format")
    n_sizes, n_weights, stride = code // 100, code // 10 % 10 * max(n_weights, 1), 1 + code % 10
    _check_unlisted(count, rows, "vertices")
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
    targets = _from_zero(listed[::stride], count, "neighbour")
    edge_weights = listed[1::2] if stride == 2 else np.ones(len(sources))
    once = one_of_each_pair(np.arange(len(sources)), sources + 1, targets + 1, edge_weights)
    return GraphLists(
        False,
        np.ones(count) if weights is None or not n_weights else _flat(weights[:, n_sizes:]),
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


def _flat(columns: Array) -> Array:
    return columns[:, 0] if columns.shape[1] == 1 else columns


def read_hmetis(path: Path) -> GraphLists:
    """A `.hgr` file."""
    (n_edges, count, code), rows = _header_and_rows(path, 2, 3, "hyperedges vertices [fmt]")
    if code not in (0, 1, 10, 11):
        raise BadFile(f"fmt {code} is not one of hMETIS's: 0, 1, 10 or 11")
    _check_unlisted(count, rows, "vertices")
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
        _flat(weighted.columns(width, "vertex")) if code >= 10 else np.ones(count),
        degrees,
        _from_zero(pins, count, "pin"),
        first if code % 10 else np.ones(n_edges),
    )


def read_metis_mesh(path: Path) -> Contents:
    """A `.mesh` file. It has no coordinates, so the points have none."""
    (count, n_weights), rows = _header_and_rows(path, 1, 2, "elements [ncon]")
    rows = rows[rows.lengths > 0]
    rows.expect(count, "elements")
    weights = rows.columns(min(n_weights, len(rows.values)) + 1, "element")[:, :-1]
    widths, listed = rows.after(n_weights)
    n_points = int(listed.max(initial=0))
    _check_unlisted(n_points, rows, "nodes")
    nodes, starts = _from_zero(listed, n_points, "node"), np.cumsum(widths) - widths
    tables = [(windows(nodes, starts[at], width), at) for width, at in groups_of(widths)]
    names = _PLANE | _SOLID if _is_solid([table for table, _ in tables]) else _PLANE
    return Contents(
        np.empty((n_points, 0)),
        [Block(names.get(table.shape[1], "polygon"), table, at) for table, at in tables],
        cell_data={"metis:weights": _flat(weights)} if n_weights else {},
    )


def _is_solid(tables: list[Array]) -> bool:
    """The file names no types, but only solid cells share 3 nodes with a neighbour."""
    if not tables or any(table.shape[1] not in _SOLID for table in tables):
        return False
    widths = np.concatenate([np.full(*table.shape) for table in tables])
    nodes = np.concatenate([table.ravel() for table in tables])
    incidence = csr_array((np.ones(len(nodes), bool), nodes, np.r_[0, np.cumsum(widths)]))
    incidence.sum_duplicates()
    counts = incidence.astype(np.int32)
    shared = (counts @ counts[:_CELLS_SAMPLED].T).tocoo()
    return bool((shared.data[shared.row != shared.col] >= 3).any())
