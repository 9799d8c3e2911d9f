"""Element blocks: their cells, and the cells that their elements' sides are."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, take_rows
from engpar_mesh_adapters.files.building.by_faces import cells_from_faces, polygons
from engpar_mesh_adapters.files.building.winding import inward_faces
from engpar_mesh_adapters.files.formats.exodus import elements
from engpar_mesh_adapters.files.formats.exodus.netcdf import Database
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, groups_of, joined


class ElementBlock(ABC):
    #: Its place among the file's blocks, from 1, and its number of elements.
    number: int
    count: int

    @abstractmethod
    def cells(self) -> list[Block]:
        """With positions from 0."""

    @abstractmethod
    def sides(self, rows: Array, sides: Array) -> list[Block]:
        """These sides, from 0, of these elements, with their places in the lists as positions.

        A side that is the element itself, as a shell's face is, is left out.
        """

    def _check_sides(self, sides: Array, counts: Array | int) -> None:
        if (wrong := sides >= counts).any():
            raise BadFile(
                f"a side set names side {sides[wrong][0] + 1} of an element in block number "
                f"{self.number}, which has fewer"
            )


def element_blocks(file: Database, points: Array) -> list[ElementBlock]:
    """Those that have elements, in the order in which the file numbers the elements."""
    blocks: list[ElementBlock] = []
    for number in file.numbers_after("connect"):
        name = file.attribute(f"connect{number}", "elem_type").strip().upper()
        kind = _Polygons if name == "NSIDED" else _Standard
        blocks.append(kind(file, number, name, points))
    if numbers := polyhedral_blocks(file):
        faces = _all_faces(file, len(points))
        blocks += [_Polyhedra(file, number, faces, points) for number in numbers]
    return sorted((block for block in blocks if block.count), key=lambda block: block.number)


def polyhedral_blocks(file: Database) -> list[int]:
    """A block of standard elements may list their faces too."""
    return [number for number in file.numbers_after("facconn") if f"connect{number}" not in file]


def side_blocks(file: Database, key: str, points: Array) -> list[Block]:
    """The edges of the array "ebconnN" or the faces of "fbconnN", with positions from 0."""
    if (lengths := key.replace("fbconn", "fbepecnt")) != key and lengths in file:
        offsets, corners = _lists(file, lengths, key, len(points))
        return polygons(offsets, corners, np.arange(len(offsets) - 1))
    nodes = file.indices(key, len(points), None, None)
    kind = elements.cell_type("EDGE" if key.startswith("eb") else "QUAD", nodes.shape[1], 3)
    return [Block(kind, nodes, np.arange(len(nodes)))]


class _Standard(ElementBlock):
    def __init__(self, file: Database, number: int, name: str, points: Array) -> None:
        nodes = file.indices(f"connect{number}", len(points), None, None)
        self.number, self.count, self._name, self._points = number, len(nodes), name, points
        self._type = elements.cell_type(name, nodes.shape[1], file.size("num_dim"))
        self._nodes = nodes[:, elements.ORDERS.get(self._type, slice(None))]

    def cells(self) -> list[Block]:
        return [Block(self._type, self._nodes, np.arange(self.count))]

    def sides(self, rows: Array, sides: Array) -> list[Block]:
        # In space a triangle has a shell's five sides. But libMesh gives three coordinates to
        # plane meshes too, and numbers only the edges. Some quads have a shell's six sides.
        is_plane = not np.ptp(self._points[:, 2:], axis=0).any() and sides.max() < 3
        is_shell = "SHELL" in self._name or (self._name.startswith("TRI") and not is_plane)
        is_shell |= self._name.startswith("QUAD") and sides.max() >= 4
        table = elements.sides(self._name, self._type, self._nodes.shape[1], is_shell)
        self._check_sides(sides, len(table))
        return [
            Block(side[0], self._nodes[rows[places, None], side[1]], places)
            for number, places in groups_of(sides)
            if (side := table[number])
        ]


class _Polygons(ElementBlock):
    def __init__(self, file: Database, number: int, _: str, points: Array) -> None:
        self._offsets, self._corners = _lists(
            file, f"ebepecnt{number}", f"connect{number}", len(points)
        )
        self.number, self.count = number, len(self._offsets) - 1

    def cells(self) -> list[Block]:
        return polygons(self._offsets, self._corners, np.arange(self.count))

    def sides(self, rows: Array, sides: Array) -> list[Block]:
        widths = np.diff(self._offsets)[rows]
        self._check_sides(sides, widths)
        ends = self._offsets[rows, None] + np.column_stack([sides, (sides + 1) % widths])
        return [Block("line", self._corners[ends], np.arange(len(rows)))]


class _Polyhedra(ElementBlock):
    def __init__(
        self, file: Database, number: int, faces: tuple[Array, Array], points: Array
    ) -> None:
        self._offsets, self._listed = _lists(
            file, f"ebepecnt{number}", f"facconn{number}", len(faces[0]) - 1
        )
        self.number, self.count = number, len(self._offsets) - 1
        self._faces = faces
        self._is_inward = inward_faces(points, *faces, self._offsets, self._listed)

    def cells(self) -> list[Block]:
        return cells_from_faces(*self._faces, self._offsets, self._listed, self._is_inward)

    def sides(self, rows: Array, sides: Array) -> list[Block]:
        self._check_sides(sides, np.diff(self._offsets)[rows])
        uses = self._offsets[rows] + sides
        blocks = polygons(*take_rows(*self._faces, self._listed[uses]), np.arange(len(rows)))
        for block in blocks:
            is_inward = self._is_inward[uses[block.positions]]
            block.nodes[is_inward] = block.nodes[is_inward, ::-1]
        return blocks


def _lists(file: Database, lengths_name: str, name: str, count: int) -> tuple[Array, Array]:
    """CSR rows of numbers up to `count`, at least three in each."""
    values, lengths = file.indices(name, count, None), file.array(lengths_name, "iu", None)
    if ((lengths < 3) | (lengths > len(values))).any() or lengths.sum() != len(values):
        raise BadFile(f"{lengths_name!r} does not divide {name!r} into lists of three or more")
    return offsets_of(lengths), values


def _all_faces(file: Database, n_points: int) -> tuple[Array, Array]:
    """The faces of all face blocks, as CSR rows of corners."""
    lengths, corners = [], []
    for number in file.numbers_after("fbconn"):
        if f"fbepecnt{number}" in file:
            offsets, values = _lists(file, f"fbepecnt{number}", f"fbconn{number}", n_points)
            lengths.append(np.diff(offsets))
        else:
            values = file.indices(f"fbconn{number}", n_points, None, None)
            if values.shape[1] not in (3, 4):
                raise BadFile(f"polyhedra cannot have the curved faces of 'fbconn{number}'")
            lengths.append(np.full(*values.shape))
        corners.append(values.ravel())
    return offsets_of(joined(lengths)), joined(corners)


def at_positions(blocks: list[Block], positions: Array) -> list[Block]:
    """The blocks, with their positions looked up in a table."""
    return [replace(block, positions=positions[block.positions]) for block in blocks]
