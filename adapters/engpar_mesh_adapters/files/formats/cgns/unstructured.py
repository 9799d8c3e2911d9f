"""An unstructured zone: standard elements, and polyhedra that are given by their faces."""

from dataclasses import dataclass, replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, take_rows
from engpar_mesh_adapters.files.building.by_faces import (
    cells_from_faces,
    cells_from_sides,
    polygons,
)
from engpar_mesh_adapters.files.building.winding import inward_faces
from engpar_mesh_adapters.files.formats.cgns.elements import NFACE, NGON
from engpar_mesh_adapters.files.formats.cgns.patches import VERTEX, Patch
from engpar_mesh_adapters.files.formats.cgns.sections import Section
from engpar_mesh_adapters.files.formats.cgns.tree import Node
from engpar_mesh_adapters.files.formats.cgns.zone import Zone
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, joined


@dataclass(frozen=True)
class _Faces:
    offsets: Array
    corners: Array
    ids: Array

    @staticmethod
    def joined(some: "list[_Faces]") -> "_Faces":
        offsets = offsets_of(joined([np.diff(one.offsets) for one in some]))
        return _Faces(offsets, joined([one.corners for one in some]), joined([f.ids for f in some]))


class UnstructuredZone(Zone):
    """Ids count the elements in the order of their numbers, which may have gaps."""

    def __init__(self, node: Node, sizes: Array, version: float) -> None:
        super().__init__(node, sizes)
        sections = [Section.of(child, version) for child in node.labelled("Elements_t")]
        for owner in node.labelled("Elements_t", "GridCoordinates_t"):
            if any(rind.integers().any() for rind in owner.labelled("Rind_t")):
                raise BadFile(f"{owner} has rind, a ghost layer; save the mesh without it")
        self._sections = sorted((one for one in sections if one.count), key=lambda one: one.first)
        self._firsts = np.array([one.first for one in self._sections], np.int64)
        self._starts = np.cumsum([0, *(one.count for one in self._sections)])
        self.blocks, ngons, nfaces = [], [], []
        for section, start in zip(self._sections, self._starts.tolist(), strict=False):
            if section.code == NGON:
                ngons.append(self._polygons(section, start))
            elif section.code == NFACE:
                nfaces.append((section, start, *section.lists()))
            else:
                self.blocks += section.blocks(start)
        self._ngons = _Faces.joined(ngons)
        #: How many polyhedra each element is a face of.
        self._uses = np.zeros(self._starts[-1], np.int32)
        for lists in nfaces:
            self.blocks += self._listed_cells(*lists)
        if ngons and not any(block.dimension == 3 for block in self.blocks):
            self.blocks += self._parent_cells()
        if not self._uses.any():
            self.blocks += self.faces(self._ngons.ids)
            self._ngons = _Faces.joined([])

    def _polygons(self, section: Section, start: int) -> _Faces:
        offsets, corners = section.lists()
        if (least := np.diff(offsets).min()) < 3:
            raise BadFile(
                f"{section.node} has a polygon of {least} points; "
                "in two dimensions, save the cells themselves as NGON_n"
            )
        if corners.min() < 1 or corners.max() > len(self.points):
            raise BadFile(f"{section.node} uses a point that is not among the {len(self.points)}")
        corners -= 1
        return _Faces(offsets, corners, np.arange(start, start + section.count))

    def _listed_cells(
        self, section: Section, start: int, offsets: Array, signed: Array
    ) -> list[Block]:
        plain = [
            _Faces(np.arange(len(one) + 1) * one.nodes.shape[1], one.nodes.ravel(), one.positions)
            for one in self.blocks
            if one.type in ("triangle", "quad")
        ]
        faces = _Faces.joined([self._ngons, *plain]) if plain else self._ngons
        row_of = np.full(len(self._uses), -1, np.int32)
        row_of[faces.ids] = np.arange(len(faces.ids))
        ids = self._ids(np.abs(signed), section.node)
        rows = row_of[ids]
        if rows.min() < 0:
            raise BadFile(f"{section.node} lists element {signed[rows.argmin()]}, which is no face")
        uses = np.bincount(ids, minlength=len(self._uses))
        self._uses += uses
        lists, is_inward = (faces.offsets, faces.corners, offsets, rows), signed < 0
        # A face cannot point out of two cells, so such a file has left the signs out.
        if not is_inward.any() and uses.max() > 1:
            is_inward = inward_faces(self.points, *lists)
        return _moved(cells_from_faces(*lists, is_inward), start)

    def _parent_cells(self) -> list[Block]:
        """Without an NFACE_n section, each face names the cells on its sides."""
        if self._base_dimensions()[0] < 3:
            return []
        tables = [section.parents() for section in self._sections if section.code == NGON]
        parents = [table for table in tables if table is not None and table.max() > 0]
        if len(parents) < len(tables):
            if self.cell_shape[0] == len(self._ngons.ids):  # a surface among solid zones
                return []
            raise BadFile(f"{self.node} has faces, but neither NFACE_n nor all their parents")
        sides = np.concatenate(parents, axis=1)
        first, start = int(sides[sides > 0].min()), int(self._starts[-1])
        left, right = np.where(sides > 0, sides - first, -1)
        self._uses[self._ngons.ids] = (sides > 0).sum(axis=0)
        blocks = cells_from_sides(self._ngons.offsets, self._ngons.corners, left, right)
        if first >= self._sections[-1].first + self._sections[-1].count:
            self._firsts = np.append(self._firsts, first)
            self._starts = np.append(self._starts, start + sum(map(len, blocks)))
        return _moved(blocks, start)

    def _ids(self, numbers: Array, where: Node) -> Array:
        counts = np.diff(self._starts)
        if not len(counts) or (np.diff(self._firsts) < counts[:-1]).any():
            raise BadFile(f"{where} names elements, but its zone does not number each one once")
        sections = np.maximum(self._firsts.searchsorted(numbers, "right") - 1, 0)
        within = numbers - self._firsts[sections]
        is_missing = (within < 0) | (within >= counts[sections])
        if is_missing.any():
            raise BadFile(f"{where} names element {numbers[is_missing][0]}, which no section has")
        return np.asarray(within + self._starts[sections])

    def elements_in(self, patch: Patch) -> Array | None:
        if patch.location == VERTEX:
            return None
        ids = self._ids(patch.rows[:, 0], patch.node)
        return np.arange(ids.min(), ids.max() + 1) if patch.is_range else ids

    def faces(self, ids: Array) -> list[Block]:
        ngons = self._ngons
        rows = np.flatnonzero(np.isin(ngons.ids, ids))
        return polygons(*take_rows(ngons.offsets, ngons.corners, rows), ngons.ids[rows])

    def implied_sets(self, named: Array) -> dict[str, Array]:
        """Many files name their boundaries and regions only by their sections."""
        top = max((block.dimension for block in self.blocks), default=0)
        cell_ids = np.sort([b.positions[0] for b in self.blocks if b.dimension == top])
        sets, regions = {}, {}
        for section, start in zip(self._sections, self._starts, strict=False):
            end = start + section.count
            if np.diff(named.searchsorted([start, end])) or self._uses[start:end].max() > 1:
                continue
            if np.diff(cell_ids.searchsorted([start, end])):
                regions[section.node.name] = np.arange(start, end)
            elif section.count < len(self._ngons.ids) or section.code != NGON:
                sets[section.node.name] = np.arange(start, end)
        return sets | (regions if len(regions) > 1 else {})


def _moved(blocks: list[Block], start: int) -> list[Block]:
    return [replace(block, positions=block.positions + start) for block in blocks]
