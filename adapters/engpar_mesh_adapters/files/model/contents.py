"""What a mesh file holds, in the file's own cell order. Readers make it and writers take it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import Array, distinct, is_increasing, run_starts, stable_order
from engpar_mesh_adapters.cells.polyhedra import Polyhedra
from engpar_mesh_adapters.cells.types import known_dimension


@dataclass(frozen=True)
class Block:
    """Cells of one type and width."""

    type: str
    nodes: Array
    #: Each cell's place among all the cells of the file.
    positions: Array
    #: For polyhedra: each cell's faces, whose corners index its row of `nodes`.
    faces: Polyhedra | None = None

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, rows: slice | Array) -> "Block":
        faces = None if self.faces is None else self.faces[rows]
        return Block(self.type, self.nodes[rows], self.positions[rows], faces)

    @property
    def dimension(self) -> int:
        return known_dimension(self.type) or 0


@dataclass(frozen=True)
class Contents:
    """A mesh whose cell data and cell sets go by position in the file."""

    points: Array
    blocks: list[Block]
    point_data: dict[str, Array] = field(default_factory=dict)
    cell_data: dict[str, Array] = field(default_factory=dict)
    point_sets: dict[str, Array] = field(default_factory=dict)
    cell_sets: dict[str, Array] = field(default_factory=dict)
    field_data: dict[str, Array] = field(default_factory=dict)

    @property
    def n_cells(self) -> int:
        return sum(map(len, self.blocks))

    def dimensions(self) -> Array:
        """Each cell's dimension."""
        dimensions = np.zeros(self.n_cells, np.int8)
        for block in self.blocks:
            dimensions[block.positions] = block.dimension
        return dimensions

    def highest_cells(self) -> Array:
        """A mask of the cells of the highest dimension."""
        dimensions = self.dimensions()
        mask: Array = dimensions == dimensions.max(initial=0)
        return mask

    def used_points(self) -> Array:
        """A mask of the points that some cell has."""
        used = np.zeros(len(self.points), bool)
        for block in self.blocks:
            used[block.nodes] = True
        return used

    def incidence(self) -> "csr_array[np.int32]":
        """Cells by points, with a 1 for each distinct point of a cell."""
        cells = joined([np.repeat(block.positions, block.nodes.shape[1]) for block in self.blocks])
        points = joined([block.nodes.ravel() for block in self.blocks])
        shape = (self.n_cells, len(self.points))
        marks: csr_array[np.bool_] = csr_array((np.ones(len(cells), bool), (cells, points)), shape)
        return marks.astype(np.int32)

    def take_cells(self, chosen: Array) -> "Contents":
        """Only the cells at these positions, in this order."""
        new = inverse(chosen, self.n_cells)
        moved = [replace(block, positions=new[block.positions]) for block in self.blocks]
        kept = [block[block.positions >= 0] for block in moved]
        return replace(
            self,
            blocks=[block for block in kept if len(block)],
            cell_data={name: values[chosen] for name, values in self.cell_data.items()},
            cell_sets=_renumbered(self.cell_sets, new),
        )

    def take_points(self, chosen: Array, new: Array | None = None) -> "Contents":
        """Only these points, in this order. `new` says which of them stands for each old one."""
        new = inverse(chosen, len(self.points)) if new is None else new
        return replace(
            self,
            points=self.points[chosen],
            blocks=[replace(block, nodes=new[block.nodes]) for block in self.blocks],
            point_data={name: values[chosen] for name, values in self.point_data.items()},
            point_sets=_renumbered(self.point_sets, new),
        )


def inverse(chosen: Array, count: int) -> Array:
    """Where each of `count` items is in `chosen`, or -1."""
    places = np.full(count, -1)
    places[chosen] = np.arange(len(chosen))
    return places


def _renumbered(sets: dict[str, Array], new: Array) -> dict[str, Array]:
    moved = {name: distinct(new[members]) for name, members in sets.items()}
    return {name: members[members >= 0] for name, members in moved.items()}


def groups_of(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each distinct integer, ascending, with the ascending places where it stands."""
    order = stable_order(keys)
    bounds = [*np.flatnonzero(run_starts(keys[order])).tolist(), len(keys)]
    for begin, end in pairwise(bounds):
        yield int(keys[order[begin]]), order[begin:end]


def joined(arrays: list[Array]) -> Array:
    """The arrays end to end, without copying a single one; no integers for none."""
    if not arrays:
        return np.empty(0, np.int64)
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def in_3d(points: Array) -> Array:
    """The points with zeros for the coordinates that they lack."""
    return np.pad(points, [(0, 0), (0, 3 - points.shape[1])])


def one_per_type(blocks: list[Block]) -> list[Block]:
    """One block for each type and width. Blocks, and the cells of each, are in file order."""
    alike: dict[tuple[str, int], list[Block]] = {}
    for block in filter(len, blocks):
        alike.setdefault((block.type, block.nodes.shape[1]), []).append(block)
    return sorted(map(_as_one, alike.values()), key=lambda block: int(block.positions[0]))


def _as_one(blocks: list[Block]) -> Block:
    faces = [block.faces for block in blocks if block.faces is not None]
    block = Block(
        blocks[0].type,
        joined([block.nodes for block in blocks]),
        joined([block.positions for block in blocks]),
        Polyhedra.joined(faces) if faces else None,
    )
    return block if is_increasing(block.positions) else block[stable_order(block.positions)]


def polyhedra(cells: Polyhedra, positions: Array) -> list[Block]:
    """Blocks of polyhedra, from faces whose corners are point indices."""
    return [
        Block(f"polyhedron{nodes.shape[1]}", nodes, positions[rows], faces)
        for rows, nodes, faces in cells.by_node_count(ascending=True)
    ]
