"""Between blocks and VTK's lists of types, offsets and points."""

from dataclasses import dataclass, field

import numpy as np
from meshio._vtk_common import meshio_to_vtk_type, vtk_to_meshio_type

from engpar_mesh.parallel.arrays import Array, offsets_of, take_rows
from engpar_mesh_adapters.files.model.contents import Block, Contents, groups_of, polyhedra
from engpar_mesh_adapters.files.support.numbers import windows
from engpar_mesh_adapters.files.support.source import BadFile

POLYHEDRON = 42
_WEDGE = [0, 2, 1, 3, 5, 4]
#: Types whose points VTK orders otherwise than meshio.
_REORDERED = {
    8: ("quad", [0, 1, 3, 2]),
    11: ("hexahedron", [0, 1, 3, 2, 4, 5, 7, 6]),
    13: ("wedge", _WEDGE),
}
#: Types with any number of points that are a plain cell when they have so many.
_CHAINS = {(2, 1): "vertex", (4, 2): "line", (6, 3): "triangle"}


@dataclass(frozen=True)
class CellLists:
    """Cells in file order. `faces` has each polyhedron's, as indices into its own points."""

    types: Array
    offsets: Array
    connectivity: Array
    faces: Array = field(default_factory=lambda: np.empty(0, object))

    @staticmethod
    def of(contents: Contents) -> "CellLists":
        """The cells of a mesh."""
        types, lengths = np.zeros(contents.n_cells, np.uint8), np.zeros(contents.n_cells, np.int64)
        for block in contents.blocks:
            types[block.positions] = _code_of(block)
            lengths[block.positions] = block.nodes.shape[1]
        offsets = offsets_of(lengths)
        connectivity = np.empty(offsets[-1], np.int64)
        faces = np.empty(len(types) if POLYHEDRON in types else 0, object)
        for block in contents.blocks:
            columns: Array = np.array(
                _WEDGE if block.type == "wedge" else range(block.nodes.shape[1])
            )
            connectivity[offsets[block.positions, None] + columns] = block.nodes
            if block.faces is not None:
                faces[block.positions] = block.faces
        return CellLists(types, offsets, connectivity, faces)

    def take(self, rows: Array) -> "CellLists":
        """Only these cells."""
        faces = self.faces[rows] if len(self.faces) else self.faces
        return CellLists(self.types[rows], *take_rows(self.offsets, self.connectivity, rows), faces)

    def face_stream(self) -> tuple[Array, Array]:
        """VTK's arrays "faces" and "faceoffsets"."""
        stream, ends = [], np.full(len(self.types), -1)
        for cell in np.flatnonzero(self.types == POLYHEDRON):
            nodes = self.connectivity[self.offsets[cell] : self.offsets[cell + 1]]
            stream.append(len(self.faces[cell]))
            for face in self.faces[cell]:
                stream += [len(face), *nodes[face].tolist()]
            ends[cell] = len(stream)
        return np.array(stream, np.int64), ends


def _code_of(block: Block) -> int:
    code: int | None = meshio_to_vtk_type.get(
        "polyhedron" if block.faces is not None else block.type
    )
    if code is None:
        raise BadFile(f"VTK has no cell type for {block.type}; write a .msh or a label file")
    return code


def to_blocks(arrays: dict[str, Array]) -> list[Block]:
    """Blocks from the arrays of a <Cells> element."""
    types, ends, connectivity = (arrays[name] for name in ("types", "offsets", "connectivity"))
    lengths = np.diff(ends, prepend=0)
    if lengths.min() < 1 or ends[-1] != len(connectivity):
        raise BadFile("the cells' offsets do not rise from 0 to the length of their connectivity")
    blocks = []
    for code, of_type in groups_of(types):
        if code == POLYHEDRON:
            blocks += polyhedra(_faces(arrays, of_type), of_type)
            continue
        for width, at in groups_of(lengths[of_type]):
            nodes = windows(connectivity, ends[of_type[at]] - width, width)
            name = _CHAINS.get((code, width)) or vtk_to_meshio_type.get(code)
            if code in _REORDERED and width == len(_REORDERED[code][1]):
                name, nodes = _REORDERED[code][0], nodes[:, _REORDERED[code][1]]
            if name is None:
                raise BadFile(
                    f"VTK cell type {code} with {width} points is not supported; "
                    "in ParaView, apply Triangulate or Tetrahedralize and save the result"
                )
            blocks.append(Block(name, nodes, of_type[at]))
    return blocks


def _faces(arrays: dict[str, Array], cells: Array) -> list[list[Array]]:
    try:
        if "faces" in arrays:
            ends = arrays["faceoffsets"][cells].tolist()
            pieces = np.split(arrays["faces"][: ends[-1]], ends[:-1])
            faces = [_from_stream(piece) for piece in pieces]
        else:  # since VTK 9.4
            listed = np.split(arrays["face_connectivity"], arrays["face_offsets"][:-1])
            of_cell = np.split(arrays["polyhedron_to_faces"], arrays["polyhedron_offsets"][:-1])
            faces = [[listed[face] for face in of_cell[cell]] for cell in cells]
    except (KeyError, IndexError) as error:
        raise BadFile(f"the polyhedra's faces are missing or damaged ({error})") from error
    if not all(cell and min(map(len, cell)) > 2 for cell in faces):
        raise BadFile("a polyhedron has no faces, or a face with fewer than 3 points")
    return faces


def _from_stream(stream: Array) -> list[Array]:
    faces, at = [], 1
    while at < len(stream) and stream[at] > 0:
        faces.append(stream[at + 1 : at + 1 + stream[at]])
        at += 1 + int(stream[at])
    if at != len(stream) or len(faces) != stream[0]:
        raise IndexError("their counts do not add up")
    return faces
