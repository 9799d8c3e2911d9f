"""A rank's entities in their final order, and the topology that follows from them. All is local."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arrays import (
    Array,
    distinct_pairs,
    frozen,
    offsets_of,
    row_of_entries,
    stable_order,
    take_rows,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.distributed import corners
from engpar_mesh_adapters.distributed.entity_tables import BETWEEN, HOST, Tables
from engpar_mesh_adapters.distributed.seam import Seam
from engpar_mesh_adapters.mesh.hanging import NO_ID
from engpar_mesh_adapters.model.blocks import Csr, joined


@dataclass(frozen=True)
class Settings:
    """The same on every rank, and through every migration."""

    comm: Comm
    primary: str
    layers: int
    #: The graph's edge types; and those that make ghosts, which it need not have.
    edge_types: list[str]
    connectors: list[str]
    #: What the cells' "types" stand for, and their highest dimension.
    type_names: list[str]
    dimension: int
    seam: Seam
    #: An id above all the cells'.
    spare_id: int
    #: What the input gave as its time.
    time: float | None


class HangingPoints(NamedTuple):
    """Local indices. `points[i]` lies between `corners[offsets[i]:offsets[i + 1]]`."""

    points: Array
    offsets: Array
    corners: Array


@dataclass(frozen=True)
class HeldMesh:
    """The mappings go by kind."""

    settings: Settings
    tables: Tables
    layouts: dict[str, Layout]
    n_interior: dict[str, int]
    #: With the graph's edge types and the connectors.
    share: Share
    #: Those that have been asked for. They hold for these tables only.
    links: dict[tuple[str, str], Csr] = field(default_factory=dict)

    @cached_property
    def pair_places(self) -> Array:
        """Each face's place among the periodic pairs' ids, or -1."""
        return IdIndex(self.settings.seam.faces.ravel()).find(self.tables["faces"].ids)

    @cached_property
    def is_boundary(self) -> Array:
        low, high = self.tables["faces"].columns["cells"].T
        return frozen((low == high) & (self.pair_places < 0))

    def face_cells(self) -> Array:
        ids, places = self.tables["faces"].columns["cells"].copy(), self.pair_places
        ids[places >= 0, 1] = self.settings.seam.cells.ravel()[places[places >= 0] ^ 1]
        rows = self.layouts["cells"].local_index(ids.ravel()).reshape(-1, 2)
        rows[self.is_boundary, 1] = -1
        return rows

    def face_partners(self) -> Array:
        places, rows = self.pair_places, np.full(len(self.pair_places), -1, np.int32)
        partners = self.settings.seam.faces.ravel()[places[places >= 0] ^ 1]
        rows[places >= 0] = self.layouts["faces"].local_index(partners)
        return rows

    def link(self, source: str, target: str) -> Csr:
        """The entities of one kind that each of another has. Read-only."""
        if (source, target) not in self.links:
            offsets, indices = self._derived_link(source, target)
            self.links[source, target] = frozen(offsets), frozen(indices)
        return self.links[source, target]

    def _derived_link(self, source: str, target: str) -> Csr:
        if source == "cells" != target:
            link = self.tables["cells"].links[target]
            return link if target == "points" else corners.once_in_each_row(link)
        if target == "cells" != source:
            return self._cells_on(source)
        if target == "points" != source:
            derive = corners.face_points if source == "faces" else corners.edge_points
            return derive(self.tables, self.settings.type_names)
        raise InputError(
            "connectivity leads to and from cells, and from faces or edges to points; not from "
            f"{source} to {target}"
        )

    def _cells_on(self, kind: str) -> Csr:
        """In ascending id order. A face has the shells and beams that lie on it, too."""
        cells = self.tables["cells"]
        users, rows = row_of_entries(cells.links[kind][0]), cells.links[kind][1]
        if kind == "faces" and HOST in cells.columns:
            hosts = self.layouts["faces"].local_index(cells.columns[HOST])
            users, rows = np.r_[users, np.flatnonzero(hosts >= 0)], np.r_[rows, hosts[hosts >= 0]]
        by_id = stable_order(cells.ids).astype(np.int32)
        rows, places = distinct_pairs(rows, stable_order(by_id)[users])
        return offsets_of(np.bincount(rows, minlength=len(self.tables[kind].ids))), by_id[places]

    def face_maps(self) -> Array:
        return np.append(self.settings.seam.face_maps, -1).astype(np.int32)[self.pair_places]

    def hanging_points(self) -> HangingPoints:
        points = self.tables["points"]
        between = points.columns.get(BETWEEN, np.empty((0, 4), np.int64))
        rows = np.flatnonzero(between[:, -1] != NO_ID).astype(np.int32)
        is_corner = between[rows] != NO_ID
        found = rows, offsets_of(is_corner.sum(axis=1)), points.index.find(between[rows][is_corner])
        return HangingPoints(*map(frozen, found))

    def periodic_classes(self, kind: str) -> Array:
        """For each entity, a number that it has in common with its periodic copies, or -1."""
        seam, points = self.settings.seam, self.tables["points"]
        if kind == "faces":
            return self.pair_places // 2
        if kind == "cells" or not seam:
            return np.full(len(self.tables[kind].ids), -1)
        if kind == "edges":
            return seam.edge_classes(points.ids[self.link(kind, "points")[1]])[0]
        members, labels = seam.point_classes
        return np.append(labels, -1)[IdIndex(members).find(points.ids)]

    def leading_corners(self, kind: str) -> Csr:
        """The corners of faces or edges, in an order that matches on all periodic copies."""
        offsets, found = self.link(kind, "points")
        found, seam, points = found.copy(), self.settings.seam, self.tables["points"]
        if seam and kind == "edges":
            is_against, ends = seam.edge_classes(points.ids[found])[1], found.reshape(-1, 2)
            return offsets, np.where(is_against[:, None], ends[:, ::-1], ends).ravel()
        rows = np.flatnonzero(self.pair_places >= 0) if kind == "faces" else joined([])
        bounds, places = take_rows(offsets, np.arange(len(found), dtype=np.int32), rows)
        faces = rows[row_of_entries(bounds)]
        ids = seam.corners.reshape(-1, seam.corners.shape[2])
        found[places] = points.index.find(ids[self.pair_places[faces], places - offsets[faces]])
        return offsets, found
