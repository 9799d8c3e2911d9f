"""The part of a zone that a boundary condition, a region or a connection applies to."""

from dataclasses import dataclass

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.cgns.tree import Node
from engpar_mesh_adapters.files.support.source import BadFile

VERTEX = "Vertex"


@dataclass(frozen=True)
class Patch:
    node: Node
    #: Such as "Vertex", "IFaceCenter" or "CellCenter".
    location: str
    #: Indices from 1, with a column for each of the zone's directions.
    rows: Array
    #: Whether the rows are only the two ends of a range, in either order.
    is_range: bool

    @staticmethod
    def of(owner: Node, width: int, suffix: str = "") -> "Patch | None":
        """The node's patch, if it has one; with the suffix "Donor", the other side's."""
        location = owner.text_of("GridLocation_t", VERTEX)
        for kind in ("PointRange", "PointList", "ElementRange", "ElementList"):
            if (node := owner.children.get(kind + suffix)) is None:
                continue
            is_range = kind.endswith("Range")
            values = node.integers(2 * width if is_range else None).astype(np.int64)
            if len(values) % width:
                raise BadFile(f"{node} has {len(values)} values, not {width} for each index")
            if kind.startswith("Element") and location == VERTEX:
                location = "FaceCenter"
            return Patch(node, location, values.reshape(-1, width), is_range)
        return None

    def check(self, sizes: Array) -> None:
        wrong = ((self.rows < 1) | (self.rows > sizes)).any(axis=1)
        if wrong.any():
            index, size = (", ".join(map(str, row)) for row in (self.rows[wrong][0], sizes))
            raise BadFile(f"{self.node} names the index {index}, but its zone ends at {size}")

    def indices(self, sizes: Array) -> Array:
        """A row for each entity, from 0."""
        self.check(sizes)
        return box(*(self.rows - 1)) if self.is_range else self.rows - 1


def box(first: Array, last: Array) -> Array:
    """Every index from one corner to the other, with the first direction running fastest."""
    steps = np.indices(tuple(np.abs(last - first)[::-1] + 1)).reshape(len(first), -1)[::-1].T
    return np.asarray(first + steps * np.sign(last - first))
