"""Element blocks: their cells, and the cells that their elements' sides are."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, dense_ranks, offsets_of, take_rows
from engpar_mesh.parallel.ragged import Ragged
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.files.building.by_faces import cells_from_faces, polygons
from engpar_mesh_adapters.files.building.winding import inward_faces
from engpar_mesh_adapters.files.formats.exodus import elements
from engpar_mesh_adapters.files.formats.exodus.netcdf import Database
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, groups_of, joined


class ElementBlock(ABC):
    """This rank's elements of a block, which may be none."""

    dimension: int

    def __init__(self, number: int, count: int, rows: slice) -> None:
        #: Its place among the file's blocks, from 1; its number of elements; and ours among those.
        self.number, self.count, self.rows = number, count, rows

    def __len__(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @abstractmethod
    def cells(self) -> list[Block]:
        """With positions from 0."""

    @abstractmethod
    def sides(self, rows: Array, sides: Array, highest: int, is_flat: bool) -> list[Block]:
        """These sides, from 0, of these elements, with their places in the lists as positions.

        A side that is the element itself, as a shell's face is, is left out. `highest` is the
        highest side of this block in any set, and `is_flat` says that all points have one z.
        """

    def _check_sides(self, sides: Array, counts: Array | int) -> None:
        if (wrong := sides >= counts).any():
            raise BadFile(
                f"a side set names side {sides[wrong][0] + 1} of an element in block number "
                f"{self.number}, which has fewer"
            )


def element_blocks(file: Database, points: Array) -> list[ElementBlock]:
    """Those that have elements, in the order in which the file numbers the elements."""
    names = {
        number: file.attribute(f"connect{number}", "elem_type").strip().upper()
        for number in file.numbers_after("connect")
    }
    faces = _all_faces(file) if (polyhedral := polyhedral_blocks(file)) else None
    counts = {
        number: file.shape(f"connect{number}", "iu", None, None)[0]
        if names.get(number, "NSIDED") != "NSIDED"
        else file.slab(f"ebepecnt{number}").total
        for number in sorted([*names, *polyhedral])
    }
    blocks: list[ElementBlock] = []
    cuts = file.ranks.even(sum(counts.values())).cut(counts.values())
    for (number, count), rows in zip(counts.items(), cuts, strict=True):
        if count and faces is not None and number not in names:
            blocks.append(_Polyhedra(file, number, count, rows, faces, points))
        elif count:
            kind = _Polygons if names[number] == "NSIDED" else _Standard
            blocks.append(kind(file, number, count, rows, names[number]))
    return blocks


def polyhedral_blocks(file: Database) -> list[int]:
    """A block of standard elements may list their faces too."""
    return [number for number in file.numbers_after("facconn") if f"connect{number}" not in file]


def side_count(file: Database, key: str) -> int:
    """How many edges the array "ebconnN" has, or how many faces "fbconnN"."""
    lengths = _lengths_of(file, key)
    return file.slab(lengths).total if lengths else file.shape(key, "iu", None, None)[0]


def _lengths_of(file: Database, key: str) -> str | None:
    lengths = key.replace("fbconn", "fbepecnt")
    return lengths if lengths != key and lengths in file else None


def side_blocks(file: Database, key: str, rows: slice) -> list[Block]:
    """Some of those edges or faces, with positions from 0."""
    if lengths := _lengths_of(file, key):
        offsets, corners = _lists(file, lengths, key, file.size("num_nodes"), rows)
        return polygons(offsets, corners, np.arange(len(offsets) - 1))
    nodes = file.indices(key, file.size("num_nodes"), None, None, rows=rows)
    kind = elements.cell_type("EDGE" if key.startswith("eb") else "QUAD", nodes.shape[1], 3)
    return [Block(kind, nodes, np.arange(len(nodes)))] if len(nodes) else []


class _Standard(ElementBlock):
    def __init__(self, file: Database, number: int, count: int, rows: slice, name: str) -> None:
        super().__init__(number, count, rows)
        nodes = file.indices(f"connect{number}", file.size("num_nodes"), None, None, rows=rows)
        self._name = name
        self._type = elements.cell_type(name, nodes.shape[1], file.size("num_dim"))
        self.dimension = topology.dimension(self._type)
        self._nodes = nodes[:, elements.ORDERS.get(self._type, slice(None))]

    def cells(self) -> list[Block]:
        return [Block(self._type, self._nodes, np.arange(len(self)))] if len(self) else []

    def sides(self, rows: Array, sides: Array, highest: int, is_flat: bool) -> list[Block]:
        # In space a triangle has a shell's five sides. But libMesh gives three coordinates to
        # plane meshes too, and numbers only the edges. Some quads have a shell's six sides.
        is_plane = is_flat and highest < 3
        is_shell = "SHELL" in self._name or (self._name.startswith("TRI") and not is_plane)
        is_shell |= self._name.startswith("QUAD") and highest >= 4
        table = elements.sides(self._name, self._type, self._nodes.shape[1], is_shell)
        self._check_sides(sides, len(table))
        return [
            Block(side[0], self._nodes[rows[places, None], side[1]], places)
            for number, places in groups_of(sides)
            if (side := table[number])
        ]


class _Polygons(ElementBlock):
    dimension = 2

    def __init__(self, file: Database, number: int, count: int, rows: slice, _: str) -> None:
        super().__init__(number, count, rows)
        self._offsets, self._corners = _lists(
            file, f"ebepecnt{number}", f"connect{number}", file.size("num_nodes"), rows
        )

    def cells(self) -> list[Block]:
        return polygons(self._offsets, self._corners, np.arange(len(self)))

    def sides(self, rows: Array, sides: Array, highest: int, is_flat: bool) -> list[Block]:
        widths = np.diff(self._offsets)[rows]
        self._check_sides(sides, widths)
        ends = self._offsets[rows, None] + np.column_stack([sides, (sides + 1) % widths])
        return [Block("line", self._corners[ends], np.arange(len(rows)))]


class _Polyhedra(ElementBlock):
    dimension = 3

    def __init__(
        self, file: Database, number: int, count: int, rows: slice, faces: Ragged, points: Array
    ) -> None:
        super().__init__(number, count, rows)
        slab = file.ranks.slab(len(faces))
        self._offsets, listed = _lists(
            file, f"ebepecnt{number}", f"facconn{number}", slab.total, rows
        )
        used, self._listed = dense_ranks(listed)
        faces = slab.fetch(faces, used)
        self._faces = faces.offsets, faces.values
        lists = *self._faces, self._offsets, self._listed
        self._is_inward = inward_faces(points, *lists, file.ranks)

    def cells(self) -> list[Block]:
        return cells_from_faces(*self._faces, self._offsets, self._listed, self._is_inward)

    def sides(self, rows: Array, sides: Array, highest: int, is_flat: bool) -> list[Block]:
        self._check_sides(sides, np.diff(self._offsets)[rows])
        uses = self._offsets[rows] + sides
        blocks = polygons(*take_rows(*self._faces, self._listed[uses]), np.arange(len(rows)))
        for block in blocks:
            is_inward = self._is_inward[uses[block.positions]]
            block.nodes[is_inward] = block.nodes[is_inward, ::-1]
        return blocks


def _lists(
    file: Database, lengths_name: str, name: str, count: int, rows: slice
) -> tuple[Array, Array]:
    """Some CSR rows of numbers up to `count`, at least three in each. Collective."""
    lengths, total = file.array(lengths_name, "iu", None, at=(rows,)), file.slab(name).total
    is_wrong = ((lengths < 3) | (lengths > total)).any()
    entries = file.ranks.slab(0 if is_wrong else int(lengths.sum()))
    if is_wrong or entries.total != total:
        raise BadFile(f"{lengths_name!r} does not divide {name!r} into lists of three or more")
    return offsets_of(lengths), file.indices(name, count, None, rows=entries.rows)


def _all_faces(file: Database) -> Ragged:
    """The corners of this rank's share of the faces of all face blocks."""
    keys = [f"fbconn{number}" for number in file.numbers_after("fbconn")]
    counts, n_points = [side_count(file, key) for key in keys], file.size("num_nodes")
    lengths, corners = [], []
    for key, rows in zip(keys, file.ranks.even(sum(counts)).cut(counts), strict=True):
        if lengths_name := _lengths_of(file, key):
            offsets, values = _lists(file, lengths_name, key, n_points, rows)
            lengths.append(np.diff(offsets))
        else:
            values = file.indices(key, n_points, None, None, rows=rows)
            if values.shape[1] not in (3, 4):
                raise BadFile(f"polyhedra cannot have the curved faces of {key!r}")
            lengths.append(np.full(*values.shape))
        corners.append(values.ravel())
    return Ragged(joined(corners), offsets_of(joined(lengths)))


def at_positions(blocks: list[Block], positions: Array) -> list[Block]:
    """The blocks, with their positions looked up in a table."""
    return [replace(block, positions=positions[block.positions]) for block in blocks]
