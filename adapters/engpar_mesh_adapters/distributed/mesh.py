"""The distributed mesh as users see it. The work is done in the modules beside this one."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import meshio
import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph.migration import migrate
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.rearranging import with_only
from engpar_mesh.parallel.arguments import as_ranks
from engpar_mesh.parallel.arrays import Array, frozen
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.distributed import export, sides
from engpar_mesh_adapters.distributed.dofs import DofLayout, as_counts
from engpar_mesh_adapters.distributed.entities import Entities
from engpar_mesh_adapters.distributed.fields import Fields, agreed_fields, checked_fields, land_sets
from engpar_mesh_adapters.distributed.geometry import Geometry, measure
from engpar_mesh_adapters.distributed.placement import Placed, place
from engpar_mesh_adapters.distributed.settings import Settings
from engpar_mesh_adapters.distributed.stock import Ragged
from engpar_mesh_adapters.files.support.source import PathLike, as_path
from engpar_mesh_adapters.model.conversion import to_meshio

if TYPE_CHECKING:
    from mpi4py import MPI


class DistributedMesh:
    """A rank's share of a mesh, from `distribute`.

    Attributes are local and read-only, apart from the entities' `data` and `sets`. Methods are
    collective unless they say otherwise.
    """

    def __init__(
        self, settings: Settings, placed: Placed, sets: dict[str, dict[str, Array]]
    ) -> None:
        """`sets` has, by kind and name, the ids of members that this rank knows of."""
        self._settings, self._stock, self._share = settings, placed.stock, placed.share
        self._kinds = {
            kind: Entities(
                layout,
                placed.n_interior[kind],
                self._stock[kind].data,
                land_sets(layout, sets[kind]),
            )
            for kind, layout in placed.layouts.items()
        }
        self._links: dict[tuple[str, str], Ragged] = {}
        self.points, self.cells, self.faces = (self._kinds[k] for k in ("points", "cells", "faces"))
        #: To partition or balance. Its owned vertices are the primary entities, in their order.
        self.graph = Graph(settings.comm, with_only(placed.share, settings.edge_types))
        #: A row per held point.
        self.coords = frozen(self._stock["points"].columns["coords"])

    def __repr__(self) -> str:
        counts = (f"{one.n_owned} of {one.n_global} {kind}" for kind, one in self._kinds.items())
        return f"<DistributedMesh: {', '.join(counts)}>"

    @property
    def comm(self) -> MPI.Comm | None:
        """The communicator that the mesh was distributed on, or None."""
        return self._settings.comm.public

    @property
    def edges(self) -> Entities:
        """In 2-D, the faces. Otherwise they need `edges=True`."""
        return self._entities("edges")

    @cached_property
    def cell_types(self) -> Array:
        """meshio's name for each held cell."""
        return frozen(
            np.array(self._settings.type_names, str)[self._stock["cells"].columns["types"]]
        )

    @cached_property
    def face_cells(self) -> Array:
        """Each face's left and right cell, or -1 where none is held. Left has the lower id.

        A periodic face has its own cell on the left, and the cell across on the right.
        """
        ids, places = self._stock["faces"].columns["cells"].copy(), self._pair_places
        ids[places >= 0, 1] = self._settings.cell_pairs.ravel()[places[places >= 0] ^ 1]
        rows = self.cells.local_index(ids)
        rows[self.is_boundary, 1] = -1
        return frozen(rows)

    @cached_property
    def is_boundary(self) -> Array:
        """Whether each face has no right cell on any rank. A periodic face has one."""
        low, high = self._stock["faces"].columns["cells"].T
        return frozen((low == high) & (self._pair_places < 0))

    @cached_property
    def face_partners(self) -> Array:
        """The other face of each one's periodic pair, or -1 if it has none or that is not held."""
        places, rows = self._pair_places, np.full(len(self.faces), -1, np.int32)
        partners = self._settings.face_pairs.ravel()[places[places >= 0] ^ 1]
        rows[places >= 0] = self.faces.local_index(partners)
        return frozen(rows)

    def connectivity(self, source: str, target: str) -> tuple[Array, Array]:
        """CSR offsets and local indices, from cells to anything or from anything to points. Local.

        A cell's are in its own order. A face's corners wind about its normal.
        """
        key = self._kind(source), self._kind(target)
        if key not in self._links:
            offsets, indices = self._link(*key)
            self._links[key] = frozen(offsets), frozen(indices)
        return self._links[key]

    def geometry(self) -> Geometry:
        """Volumes, centres and normals, for all held cells and faces. Local."""
        links = self.connectivity("cells", "faces"), self.connectivity("faces", "points")
        return measure(self._stock, self._settings.type_names, *links)

    def dof_layout(
        self,
        *,
        points: ArrayLike = 0,
        edges: ArrayLike = 0,
        faces: ArrayLike = 0,
        cells: ArrayLike = 0,
    ) -> DofLayout:
        """Number so many degrees of freedom on each entity: one count, or one per held entity."""
        comm, counts = self._settings.comm, {}
        with comm.together("dof_layout") as agreed:
            for kind, given in {
                "points": points,
                "edges": edges,
                "faces": faces,
                "cells": cells,
            }.items():
                if np.ndim(given) or given != 0:
                    counts[kind] = as_counts(given, kind, len(self._entities(kind)))
                    agreed[f"the count on {kind}"] = (
                        "an array" if np.ndim(given) else int(str(given))
                    )
        itself = np.arange(len(self.cells) + 1, dtype=np.int32), np.arange(len(self.cells))
        kinds = {
            kind: (
                self._entities(kind)._layout,
                each,
                itself if kind == "cells" else self.connectivity("cells", kind),
            )
            for kind, each in counts.items()
        }
        return DofLayout(comm, kinds, len(self.cells))

    def migrate(self, parts: ArrayLike) -> DistributedMesh:
        """The mesh with each owned primary entity on the rank that `parts` names.

        Data and sets follow, as their owners have them. This mesh stays valid.
        """
        settings, layout = self._settings, self._kinds[self._settings.primary]._layout
        with settings.comm.together("migrate"):
            ranks = as_ranks(parts, "parts", layout.owned_ids, layout.noun, settings.comm.size)
        fields = self._agreed_fields()
        stock = {kind: replace(rows, data=fields[kind].data) for kind, rows in self._stock.items()}
        sets = {
            kind: {
                name: one.ids[rows[rows < one.n_owned]] for name, rows in fields[kind].sets.items()
            }
            for kind, one in self._kinds.items()
        }
        share = share_of(migrate(Graph(settings.comm, self._share), ranks).graph, "migrate")
        return DistributedMesh(
            settings, place(settings, stock, share, layout.halo.extend(ranks)), sets
        )

    def to_meshio(self) -> meshio.Mesh:
        """All that this rank holds, with its boundary cells, data and sets. Local.

        The data "point_ids", "cell_ids" and "part" has the ids and owners.
        """
        fields = {kind: checked_fields(one, kind) for kind, one in self._kinds.items()}
        return to_meshio(export.contents_of(self, fields, True).by_type())

    def write(self, path: PathLike) -> None:
        """Write `NAME.pvtu`, each rank its own piece, atomically as a set."""
        with self._settings.comm.together("write") as agreed:
            agreed["path"] = path = as_path(path)
        export.write_set(self, self._agreed_fields(), path)

    @cached_property
    def _pair_places(self) -> Array:
        """Each face's place among the periodic pairs' ids, or -1."""
        return IdIndex(self._settings.face_pairs.ravel()).find(self.faces.ids)

    def _agreed_fields(self) -> dict[str, Fields]:
        return {kind: agreed_fields(one, kind) for kind, one in self._kinds.items()}

    def _entities(self, kind: str) -> Entities:
        return self._kinds[self._kind(kind)]

    def _kind(self, name: str) -> str:
        if name == "edges" and name not in self._kinds:
            if self._settings.dimension == 2:
                return "faces"
            raise InputError("this mesh has no edges; distribute it with edges=True")
        if not isinstance(name, str) or name not in self._kinds:
            raise InputError(f'the kinds are "points", "cells", "faces" and "edges", not {name!r}')
        return name

    def _link(self, source: str, target: str) -> Ragged:
        if source == "cells" != target:
            link = self._stock["cells"].links[target]
            return link if target == "points" else sides.once_in_each_row(link)
        if target == "points" != source:
            derive = sides.face_points if source == "faces" else sides.edge_points
            return derive(self._stock, self._settings.type_names)
        raise InputError(
            "connectivity leads from cells to points, faces or edges, and from faces or edges to "
            f"points; not from {source} to {target}"
        )
