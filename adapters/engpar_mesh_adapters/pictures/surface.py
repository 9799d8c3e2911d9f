"""The faces of a mesh that can be seen: a plane mesh's cells, or a solid one's surface."""

import re
from dataclasses import dataclass

import numpy as np

from engpar_mesh.parallel.arrays import Array, run_starts, scramble
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.mesh.sides import rings
from engpar_mesh_adapters.model.blocks import Block

_CUTAWAY = re.compile(r"\s*([xyz])\s*(?:([<>])=?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?)?\s*")


@dataclass(frozen=True)
class Cutaway:
    """Keeps the cells whose centres are on one side of a plane."""

    axis: int
    #: 1 keeps what is below the plane, and -1 what is above it.
    side: int
    place: float | None

    @staticmethod
    def parse(text: object) -> "Cutaway":
        """From "x", "x>", "y<0.5" and the like. Without a number, the cut is in the middle."""
        match = _CUTAWAY.fullmatch(text.lower()) if isinstance(text, str) else None
        if match is None:
            raise InputError(f'cutaway must be like "x", "y<0.5" or "z>2", not {text!r}')
        place = None if match[3] is None else float(match[3])
        return Cutaway("xyz".index(match[1]), -1 if match[2] == ">" else 1, place)

    def apply(self, points: Array, blocks: list[Block]) -> list[Block]:
        """The cells that are kept."""
        along = points[:, self.axis]
        low, high = along.min(), along.max()
        place = (low + high) / 2 if self.place is None else self.place
        kept = [b[self.side * (along[b.nodes].mean(axis=1) - place) < 0] for b in blocks]
        if not any(map(len, kept)):
            name = "xyz"[self.axis]
            raise InputError(f"the cutaway leaves no cells; {name} runs from {low:g} to {high:g}")
        return [block for block in kept if len(block)]


@dataclass(frozen=True)
class Polygons:
    """Faces with the same number of corners."""

    corners: Array
    #: The position of the cell that each belongs to.
    cells: Array

    def __getitem__(self, rows: Array) -> "Polygons":
        return Polygons(self.corners[rows], self.cells[rows])


def visible_faces(blocks: list[Block]) -> list[Polygons]:
    """Cells of two dimensions themselves; of three, the faces that no other cell shares."""
    alike: dict[int, list[Polygons]] = {}
    for block in blocks:
        for faces in _faces_of(block):
            alike.setdefault(faces.corners.shape[1], []).append(faces)
    merged = [
        Polygons(np.concatenate([f.corners for f in same]), np.concatenate([f.cells for f in same]))
        for same in alike.values()
    ]
    outer = merged if blocks[0].dimension == 2 else map(_unshared, merged)
    return [faces for faces in outer if len(faces.cells)]


def _faces_of(block: Block) -> list[Polygons]:
    if block.dimension == 2:
        return [
            Polygons(block.nodes[:, topology.outline(block.type, block.width)], block.positions)
        ]
    return [Polygons(np.stack(corners, 1), cells) for cells, _, corners in rings(block, "faces")]


def _unshared(faces: Polygons) -> Polygons:
    hashes = scramble(np.arange(faces.corners.max() + 1))
    keys = sum((hashes[column] for column in faces.corners.T), np.uint64(0))
    order = np.argsort(keys)
    starts = run_starts(np.take(keys, order))
    return faces[order[starts & np.append(starts[1:], True)]]
