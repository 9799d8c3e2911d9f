"""Medit's text files. Sections that hold no points or cells are skipped."""

import re
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh_adapters.cells.types import node_count
from engpar_mesh_adapters.files.support.numbers import count_in, parse, whole
from engpar_mesh_adapters.files.support.source import BadFile, read_text
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.mesh import LocalMesh

_TYPES = {"edges": "line", "triangles": "triangle", "quadrilaterals": "quad"}
_TYPES |= {"tetrahedra": "tetra", "pyramids": "pyramid", "prisms": "wedge", "pentahedra": "wedge"}
_TYPES |= {"hexahedra": "hexahedron", "hexaedra": "hexahedron"}
_UNREAD = rf"(?:{'|'.join(_TYPES)})[pq]\d|polyhedra\w*|\w*polygon\w*"
#: The sections that mark some entries, and the section whose numbers they list.
_MARKS = {"corners": "vertices", "ridges": "edges"}
_MARKS |= {f"required{name}": name for name in ("vertices", *_TYPES)}
_REF = "medit:ref"


def read_medit(path: Path) -> LocalMesh:
    """Linear cells, with their references. Corners, ridges and required entries are sets."""
    text = re.sub(rb'#.*|"[^"\n]*"', b"", read_text(path))
    pieces = re.split(rb"([A-Za-z](?<!\S.)[A-Za-z]\w*)", text)[1:]
    dimension, vertices, blocks, refs, n_cells = 0, [], [], [], 0
    marks, sections = dict[str, Array](), dict[str, list[Array]]()
    for word, body in zip(map(bytes.decode, pieces[::2]), pieces[1::2], strict=True):
        keyword = word.lower()
        if keyword == "end":
            break
        if keyword == "dimension":
            dimension = count_in(body, word)
        elif keyword == "vertices":
            if dimension not in (1, 2, 3):
                raise BadFile("'Dimension 2' or 'Dimension 3' must come before Vertices")
            vertices.append(_table(word, body, float, dimension + 1))
        elif keyword in _TYPES:
            table = _table(word, body, int, (node_count(_TYPES[keyword]) or 0) + 1)
            positions = np.arange(n_cells, n_cells := n_cells + len(table))
            blocks.append(Block(_TYPES[keyword], table[:, :-1] - 1, positions))
            refs.append(table[:, -1])
            sections.setdefault(keyword, []).append(positions)
        elif keyword in _MARKS:
            marks[word] = _table(word, body, int, 1)[:, 0] - 1
        elif re.fullmatch(_UNREAD, keyword) and count_in(body, word):
            raise BadFile(f"{word} are not supported; save linear cells, or convert it with Gmsh")
    if len(vertices) != 1:
        raise BadFile(f"it has {len(vertices)} sections of Vertices, not one")
    point_refs = whole(vertices[0][:, -1], "the vertices' references")
    mesh = LocalMesh(vertices[0][:, :-1], blocks, {_REF: point_refs}, {_REF: joined(refs)})
    sections["vertices"] = [np.arange(len(point_refs))]
    for word, listed in marks.items():
        kind = _MARKS[word.lower()]
        entries = joined(sections.get(kind, []))
        if ((listed < 0) | (listed >= len(entries))).any():
            raise BadFile(f"{word} must be numbers of the {len(entries)} {kind}")
        if len(listed):
            sets = mesh.point_sets if kind == "vertices" else mesh.cell_sets
            sets[word] = distinct(entries[listed])
    return mesh


def _table(keyword: str, body: bytes, kind: type[int] | type[float], width: int) -> Array:
    count, values = count_in(body, keyword), parse(body, kind, f"the {keyword}")[1:]
    if len(values) != count * width:
        cause = "is cut off or its count is wrong" if len(values) < count * width else "has more"
        raise BadFile(
            f"{count} {keyword} take {count * width} numbers, not {len(values)}; the file {cause}"
        )
    return values.reshape(count, width)
