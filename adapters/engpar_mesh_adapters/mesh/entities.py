"""Mesh edges and faces derived from the cells' corners, and ids for cells that come without."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.polyhedra import by_length
from engpar_mesh_adapters.mesh.blocks import CheckedBlock
from engpar_mesh_adapters.mesh.matching import Points, match_rows, sort_across
from engpar_mesh_adapters.mesh.piece import Cells

#: The name of an edge or face with 1, 2, 3, 4 or more corners.
SIDE_NAMES = ("vertex", "line", "triangle", "quad", "polygon")


@dataclass(frozen=True)
class Sides:
    """The distinct edges or faces with one number of corners."""

    ids: Array
    #: The points round each, from the lowest id and towards its lower neighbour.
    corners: Array
    #: For each time that a cell has one of them, the cell's row.
    cell_rows: Array
    #: Those times, put in the order of the sides; None if they are in it.
    order: Array | None
    starts: Array

    def cells(self) -> tuple[Array, Array]:
        """How many times each side occurs, and the rows of the cells that have it, side by side."""
        counts = np.diff(np.flatnonzero(self.starts), append=len(self.starts))
        return counts, self.cell_rows.copy() if self.order is None else take(
            self.cell_rows, self.order
        )


def derive_sides(
    cells: Cells, points: Points, kind: str, slots: Array | None = None
) -> list[Sides]:
    """The "edges" or "faces" of the cells held, by corner count. Collective on `points.comm`.

    With each cell's first slot, `cell_rows` has the sides' slots in place of their cells.
    """
    return match_sides(
        points,
        (
            (
                rows + span.start if slots is None else take(slots[span], rows) + slot,
                ring,
                fewest_corners(block, kind),
            )
            for block, span in cells.spans()
            for rows, slot, ring in rings(block, kind, points.ordinals)
        ),
    )


def match_sides(points: Points, rings: Iterable[tuple[Array, list[Array], int]]) -> list[Sides]:
    """The distinct sides among batches of (cell rows, ordinals per corner, fewest corners)."""
    found: defaultdict[int, list[tuple[Array, list[Array]]]] = defaultdict(list)
    for rows, ring, least in rings:
        for kept, corners in without_repeats(rows, ring, least):
            found[len(corners)].append((kept, corners))
    widths = sorted(points.comm.union(found))
    derived, first_id, nothing = [], 0, np.empty(0, np.int32)
    for width in widths:
        batches = found.pop(width, [(nothing, [nothing] * width)])
        cell_rows = np.concatenate([rows for rows, _ in batches])
        ring = [np.concatenate([corners[i] for _, corners in batches]) for i in range(width)]
        del batches
        order, starts, keys = match_rows(sort_across(ring))
        ids, count = points.number(keys)
        cyclic = np.stack(keys, 1) if width < 4 else _canonical(ring, order[starts])
        held = take(points.by_ordinal.astype(np.int32), cyclic.ravel()).reshape(cyclic.shape)
        derived.append(Sides(ids + first_id, held, cell_rows, order, starts))
        first_id += count
    return derived


def rings(
    block: CheckedBlock, kind: str, renamed: Callable[[Array], Array] = np.asarray
) -> Iterator[tuple[Array, Array | int, list[Array]]]:
    """Batches of sides: each one's cell, its *slot* among that cell's, and a column per corner."""
    if block.faces is None:
        corners = block.nodes[:, : topology.corner_count(block.cell_type)]
        columns = [renamed(column) for column in corners.T]
        for slot, side in enumerate(_sides_of(block, kind)):
            yield np.arange(len(corners), dtype=np.int32), slot, [columns[at] for at in side]
        return
    faces = block.faces.on(block.nodes)
    cell_of_faces = faces.cell_of_faces
    for chosen, corners in by_length(faces.corner_offsets, faces.corners):
        rows, columns = cell_of_faces[chosen], [renamed(column) for column in corners.T]
        if kind == "faces":
            yield rows, (chosen - faces.face_offsets[rows]).astype(np.int32), columns
            continue
        firsts = faces.corner_offsets[chosen] - faces.corner_offsets[faces.face_offsets[rows]]
        for start, end in topology.ring_edges(tuple(range(len(columns)))):
            yield rows, firsts + start, [columns[start], columns[end]]


def slot_counts(block: CheckedBlock, kind: str) -> Array:
    """How many sides `rings` gives for each cell. A polyhedron has each edge twice."""
    if block.faces is None:
        return np.full(len(block.nodes), len(_sides_of(block, kind)), np.int32)
    offsets = block.faces.face_offsets
    return np.diff(offsets if kind == "faces" else block.faces.corner_offsets[offsets])


def fewest_corners(block: CheckedBlock, kind: str) -> int:
    """A side that has collapsed to fewer is none."""
    return 2 if kind == "edges" else topology.dimension(block.cell_type)


def _sides_of(block: CheckedBlock, kind: str) -> topology.Sides:
    return (topology.edges if kind == "edges" else topology.faces)(block.cell_type, block.width)


def without_repeats(
    rows: Array, ring: list[Array], least: int
) -> Iterator[tuple[Array, list[Array]]]:
    """A collapsed side is the smaller shape that it has become, or with too few corners nothing."""
    is_new = np.ones((len(ring), len(rows)), bool)
    for later, column in enumerate(ring):
        for earlier in ring[:later]:
            is_new[later] &= column != earlier
    if is_new.all():
        yield rows, ring
        return
    counts, corners = is_new.sum(axis=0), np.stack(ring, 1)
    for count in range(least, len(ring) + 1):
        kept = np.flatnonzero(counts == count)
        if len(kept):
            yield rows[kept], list(corners[kept][is_new.T[kept]].reshape(-1, count).T)


def _canonical(ring: list[Array], rows: Array) -> Array:
    corners, width = np.stack([take(column, rows) for column in ring], 1), len(ring)
    turns = (np.arange(width)[:, None] + np.arange(width)) % width
    corners = np.take_along_axis(corners, turns[corners.argmin(axis=1)], 1)
    backwards = corners[:, -1] < corners[:, 1]
    corners[backwards, 1:] = corners[backwards, :0:-1]
    return corners


def make_cell_ids(cells: Cells, points: Points) -> Array:
    """Ids from 0, by type and then by points. Collective on `points.comm`.

    Cells of one type on the same points are one cell, unless a single rank lists them both.
    """
    held = [(block.cell_type, block.width) for block in cells.blocks]
    forms = sorted(points.comm.union(held))
    ids, first_id = np.empty(cells.count, np.int64), 0
    for form in forms:
        spans = [pair for pair, its in zip(cells.spans(), held, strict=True) if its == form]
        blocks = [block.nodes for block, _ in spans] or [np.empty((0, form[1]), np.int32)]
        nodes = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        numbers, count = _number_cells(points, [points.ordinals(column) for column in nodes.T])
        for block, span in spans:
            ids[span], numbers = numbers[: len(block.nodes)] + first_id, numbers[len(block.nodes) :]
        first_id += count
    return ids


def _number_cells(points: Points, columns: list[Array]) -> tuple[Array, int]:
    order, starts, keys = match_rows(sort_across(columns))
    tags = None
    if points.comm.any(not starts.all()):
        runs = np.cumsum(starts) - 1
        keys, tags = (
            [key[runs] for key in keys],
            np.arange(len(runs)) - np.flatnonzero(starts)[runs],
        )
    ids = np.empty_like(order)
    ids[order], count = points.number(keys, tags)
    return ids, count
