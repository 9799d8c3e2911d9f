"""A rank's entities in their final order, and the topology that follows from them. All is local."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.share import Share
from engpar_mesh.parallel.arrays import Array, frozen
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.distributed import corners
from engpar_mesh_adapters.distributed.entity_tables import Tables
from engpar_mesh_adapters.model.blocks import Csr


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
    #: The periodic pairs of faces, and the cell of each of those faces, by their ids.
    face_pairs: Array
    cell_pairs: Array
    #: An id above all the cells'.
    spare_id: int
    #: What the input gave as its time.
    time: float | None


@dataclass(frozen=True)
class HeldMesh:
    """The mappings go by kind."""

    settings: Settings
    tables: Tables
    layouts: dict[str, Layout]
    n_interior: dict[str, int]
    #: With the graph's edge types and the connectors.
    share: Share

    @cached_property
    def pair_places(self) -> Array:
        """Each face's place among the periodic pairs' ids, or -1."""
        return IdIndex(self.settings.face_pairs.ravel()).find(self.tables["faces"].ids)

    @cached_property
    def is_boundary(self) -> Array:
        low, high = self.tables["faces"].columns["cells"].T
        return frozen((low == high) & (self.pair_places < 0))

    def face_cells(self) -> Array:
        ids, places = self.tables["faces"].columns["cells"].copy(), self.pair_places
        ids[places >= 0, 1] = self.settings.cell_pairs.ravel()[places[places >= 0] ^ 1]
        rows = self.layouts["cells"].local_index(ids.ravel()).reshape(-1, 2)
        rows[self.is_boundary, 1] = -1
        return rows

    def face_partners(self) -> Array:
        places, rows = self.pair_places, np.full(len(self.pair_places), -1, np.int32)
        partners = self.settings.face_pairs.ravel()[places[places >= 0] ^ 1]
        rows[places >= 0] = self.layouts["faces"].local_index(partners)
        return rows

    def link(self, source: str, target: str) -> Csr:
        """The entities of one kind that each of another has."""
        if source == "cells" != target:
            link = self.tables["cells"].links[target]
            return link if target == "points" else corners.once_in_each_row(link)
        if target == "points" != source:
            derive = corners.face_points if source == "faces" else corners.edge_points
            return derive(self.tables, self.settings.type_names)
        raise InputError(
            "connectivity leads from cells to points, faces or edges, and from faces or edges to "
            f"points; not from {source} to {target}"
        )
