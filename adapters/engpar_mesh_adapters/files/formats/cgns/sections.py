"""The element sections of an unstructured zone."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh_adapters.files.formats.cgns.elements import (
    MIXED,
    code_today,
    element_types,
    unknown_type,
)
from engpar_mesh_adapters.files.formats.cgns.tree import Node
from engpar_mesh_adapters.files.support.numbers import windows
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, groups_of

_CONNECTIVITY, _OFFSETS = "ElementConnectivity", "ElementStartOffset"


@dataclass(frozen=True)
class Section:
    node: Node
    version: float
    code: int
    #: The number of its first element.
    first: int
    count: int

    @staticmethod
    def of(node: Node, version: float) -> "Section":
        first, last = node["ElementRange"].integers(2).tolist()
        if not 0 <= first <= last + 1 <= min(first + MAX_LOCAL, 2**62):
            raise BadFile(f"{node} numbers its elements from {first} to {last}")
        code = code_today(int(node.integers(2)[0]), version)
        return Section(node, version, code, first, last - first + 1)

    def blocks(self, position: int) -> list[Block]:
        """The cells of a fixed-type or MIXED section, the first of which has this position."""
        if self.code == MIXED:
            return self._mixed_blocks(position)
        types = element_types(max(self.version, 3.1))
        if self.code not in types:
            raise unknown_type(self.code, self.node)
        name, order = types[self.code]
        nodes = self.node[_CONNECTIVITY].integers(self.count * len(order)).reshape(-1, len(order))
        return [_block(name, nodes, order, np.arange(position, position + self.count))]

    def _mixed_blocks(self, position: int) -> list[Block]:
        values, types = self.node[_CONNECTIVITY].integers(), element_types(self.version)
        if _OFFSETS in self.node.children:
            bounds = self._offsets(len(values), 2)
        else:
            widths = np.full(max(types) + 2, -1, np.int16)
            widths[list(types)] = [len(order) for _, order in types.values()]
            bounds = self._walk(values, widths.take(values, mode="clip"))
        blocks, starts = [], bounds[:-1]
        for code, rows in groups_of(values[starts]):
            if code not in types:
                raise unknown_type(code, self.node)
            name, order = types[code]
            if (bounds[rows + 1] - starts[rows] != len(order) + 1).any():
                raise BadFile(f"{self.node}/{_OFFSETS} does not suit its {name} elements")
            nodes = windows(values, starts[rows] + 1, len(order))
            blocks.append(_block(name, nodes, order, rows + position))
        return blocks

    def lists(self) -> tuple[Array, Array]:
        """CSR rows of an NGON_n or NFACE_n section, with the file's own numbers."""
        values = self.node[_CONNECTIVITY].integers()
        if _OFFSETS in self.node.children:
            return self._offsets(len(values), 1), values
        bounds = self._walk(values, values)
        return bounds - np.arange(len(bounds)), np.delete(values, bounds[:-1])

    def parents(self) -> Array | None:
        """Two rows: the cell that each face's normal points out of, and the one across, or 0."""
        for name, columns in (("ParentElements", 2), ("ParentData", 4)):
            if name in self.node.children:
                return self.node[name].integers(columns * self.count).reshape(columns, -1)[:2]
        return None

    def _offsets(self, total: int, least: int) -> Array:
        offsets = self.node[_OFFSETS].integers(self.count + 1)
        if (
            offsets[0]
            or offsets[-1] != total
            or offsets.min() < 0
            or np.diff(offsets).min() < least
        ):
            raise BadFile(f"{self.node}/{_OFFSETS} does not rise from 0 to {total}")
        return offsets

    def _walk(self, values: Array, widths: Array) -> Array:
        """Before version 4, only an element's first value says where the next one starts.

        `widths` is what each value would say. The starts are then a path in a graph.
        """
        from scipy.sparse.csgraph import breadth_first_order  # slow to load

        total = len(values)
        if total >= MAX_LOCAL:
            raise BadFile(f"{self.node} has over {MAX_LOCAL} values; split the section")
        following = np.arange(total + 1, dtype=np.int32)
        is_start = (widths > 0) & (widths < total - following[:-1])
        following[:-1] += np.where(is_start, widths + 1, 0).astype(np.int32)
        rows = np.arange(total + 2, dtype=np.int32)
        steps = csr_array((np.ones(total + 1), following, rows), (total + 1, total + 1))
        bounds: Array = breadth_first_order(steps, 0, return_predecessors=False)
        if bounds[-1] < total and self.code == MIXED and widths[bounds[-1]] < 0:
            raise unknown_type(int(values[bounds[-1]]), self.node)
        if bounds[-1] < total or len(bounds) - 1 != self.count:
            raise BadFile(
                f"{self.node} numbers {self.count} elements, but its {total} values hold "
                f"{len(bounds) - 1}" + (" and a broken one" if bounds[-1] < total else "")
            )
        return bounds


def _block(name: str, nodes: Array, order: Array, positions: Array) -> Block:
    nodes -= 1
    is_same = np.array_equal(order, np.arange(len(order)))
    return Block(name, nodes if is_same else nodes.take(order, axis=1), positions)
