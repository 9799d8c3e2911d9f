"""The pairs of `.node` and `.ele` files that TetGen and Triangle write."""

import re
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.support.numbering import Numbering
from engpar_mesh_adapters.files.support.numbers import Rows, whole
from engpar_mesh_adapters.files.support.source import BadFile, blame, read_text
from engpar_mesh_adapters.model.blocks import Block
from engpar_mesh_adapters.model.mesh import LocalMesh

#: By number of nodes: the type, and the columns of its nodes.
_TYPES = {
    3: ("triangle", [0, 1, 2]),
    4: ("tetra", [0, 1, 2, 3]),
    6: ("triangle6", [0, 1, 2, 5, 3, 4]),
    10: ("tetra10", [0, 1, 2, 3, 6, 7, 9, 5, 8, 4]),
}


def read_tetgen(path: Path) -> LocalMesh:
    """Either file names the pair."""
    node_file, element_file = (
        path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
        for suffix in (".node", ".ele")
    )
    with blame(node_file):
        ids, (points, attributes, markers) = _columns(node_file, "points", [3, 0, 0])
        nodes = Numbering(ids, "node")
    with blame(element_file):
        _, (listed, regions) = _columns(element_file, "elements", [4, 0])
        if listed.shape[1] not in _TYPES:
            raise BadFile(f"elements of {listed.shape[1]} nodes are not supported")
        name, order = _TYPES[listed.shape[1]]
        cells = nodes.places(whole(listed[:, order], "node numbers"), "the elements")
    point_data = {f"tetgen:attr{k}": column for k, column in enumerate(attributes.T, 1)}
    if (np.abs(regions) < 2**53).all() and (regions == np.rint(regions)).all():
        regions = regions.astype(np.int64)
    blocks = [Block(name, cells, np.arange(len(cells)))]
    return LocalMesh(points, blocks, point_data | _refs(markers), _refs(regions))


def _columns(path: Path, what: str, defaults: list[int]) -> tuple[Array, list[Array]]:
    """The rows' numbers, and as many columns of each kind as the header counts."""
    rows = Rows.of(re.sub(rb"#.*", b"", read_text(path)).replace(b",", b" "), float, "the file")
    if len(rows) < 2:
        raise BadFile(f"the file lists no {what}")
    count, *given = whole(rows.values[: rows.lengths[0]], "the header's counts").tolist()
    widths = given[: len(defaults)] + defaults[len(given) :]
    if min(widths) < 0:
        raise BadFile("the header has a negative count")
    rows[1:].expect(count, what)
    table = rows[1:].columns(1 + sum(widths), f"among the {what}, line")
    return whole(table[:, 0], "the numbers"), np.hsplit(table[:, 1:], np.cumsum(widths[:-1]))


def _refs(table: Array) -> dict[str, Array]:
    return {f"tetgen:ref{k if k > 1 else ''}": column for k, column in enumerate(table.T, 1)}
