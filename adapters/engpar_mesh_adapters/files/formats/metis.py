"""METIS's mesh files, and the conventions that its graph files share. They count from 1."""

import re
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh.parallel.errors import listing
from engpar_mesh_adapters.files.formats.metis_cells import typed
from engpar_mesh_adapters.files.support.numbers import Rows, windows
from engpar_mesh_adapters.files.support.source import BadFile, read_text
from engpar_mesh_adapters.model.blocks import Block, groups_of
from engpar_mesh_adapters.model.mesh import LocalMesh

# A vertex that no line mentions takes no room, so a header alone could exhaust the memory.
_MOST_UNLISTED = 10**6


def header_and_rows(path: Path, least: int, most: int, form: str) -> tuple[list[int], Rows]:
    """The header, padded with zeros, and the other lines, blank ones included."""
    text = re.sub(rb"(?m)^[ \t]*%.*\n?", b"", read_text(path)).lstrip()
    rows = Rows.of(text, int, "the file (not counting comments)", blanks=True)
    header = rows.values[: rows.lengths[0]].tolist()
    if not least <= len(header) <= most or min(header) < 0:
        raise BadFile(f"the first line must be '{form}', not '{listing(header)}'")
    return header + [0] * (most - len(header)), rows[1:]


def from_zero(numbers: Array, count: int, what: str) -> Array:
    wrong = (numbers < 1) | (numbers > count)
    if wrong.any():
        raise BadFile(f"{what} {listing(numbers[wrong])} is not from 1 to {count}")
    return numbers - 1


def check_unlisted(count: int, rows: Rows, what: str) -> None:
    if count > min(len(rows.values) + _MOST_UNLISTED, MAX_LOCAL):
        raise BadFile(f"{count} {what} are far more than a file of this size can mention")


def squeezed(columns: Array) -> Array:
    """A single column of weights as a plain vector."""
    return columns[:, 0] if columns.shape[1] == 1 else columns


def read_metis_mesh(path: Path) -> LocalMesh:
    """A `.mesh` file. It has no coordinates, so the points have none."""
    (count, n_weights), rows = header_and_rows(path, 1, 2, "elements [ncon]")
    rows = rows[rows.lengths > 0]
    rows.expect(count, "elements")
    weights = rows.columns(min(n_weights, len(rows.values)) + 1, "element")[:, :-1]
    widths, listed = rows.after(n_weights)
    n_points = int(listed.max(initial=0))
    check_unlisted(n_points, rows, "nodes")
    nodes, starts = from_zero(listed, n_points, "node"), np.cumsum(widths) - widths
    groups = list(groups_of(widths))
    tables = [windows(nodes, starts[at], width) for width, at in groups]
    cells = typed(tables, n_points) if tables else []
    return LocalMesh(
        np.empty((n_points, 0)),
        [Block(name, table, at) for (name, table), (_, at) in zip(cells, groups, strict=True)],
        cell_data={"metis:weights": squeezed(weights)} if n_weights else {},
    )
