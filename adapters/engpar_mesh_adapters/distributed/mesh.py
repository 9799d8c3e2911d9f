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
from engpar_mesh_adapters.distributed import export
from engpar_mesh_adapters.distributed.dofs import DofLayout, as_counts
from engpar_mesh_adapters.distributed.entities import Entities
from engpar_mesh_adapters.distributed.fields import Fields, agreed_fields, checked_fields, land_sets
from engpar_mesh_adapters.distributed.geometry import Geometry, measure
from engpar_mesh_adapters.distributed.held import HeldMesh
from engpar_mesh_adapters.distributed.placement import place
from engpar_mesh_adapters.files.support.source import PathLike, as_path
from engpar_mesh_adapters.model.blocks import Csr
from engpar_mesh_adapters.model.conversion import to_meshio

if TYPE_CHECKING:
    from mpi4py import MPI


class DistributedMesh:
    """A rank's share of a mesh, from `distribute`.

    Attributes are local and read-only, apart from the entities' `data` and `sets`. Methods are
    collective unless they say otherwise.
    """

    def __init__(self, held: HeldMesh, sets: dict[str, dict[str, Array]]) -> None:
        """`sets` has, by kind and name, the ids of members that this rank knows of."""
        self._held, self._settings, self._tables = held, held.settings, held.tables
        self._kinds = {
            kind: Entities(
                layout, held.n_interior[kind], held.tables[kind].data, land_sets(layout, sets[kind])
            )
            for kind, layout in held.layouts.items()
        }
        self._links: dict[tuple[str, str], Csr] = {}
        self.points, self.cells, self.faces = (self._kinds[k] for k in ("points", "cells", "faces"))
        #: To partition or balance. Its owned vertices are the primary entities, in their order.
        self.graph = Graph(held.settings.comm, with_only(held.share, held.settings.edge_types))
        #: A row per held point.
        self.coords = frozen(self._tables["points"].columns["coords"])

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
            np.array(self._settings.type_names, str)[self._tables["cells"].columns["types"]]
        )

    @cached_property
    def face_cells(self) -> Array:
        """Each face's left and right cell, or -1 where none is held. Left has the lower id.

        A periodic face has its own cell on the left, and the cell across on the right.
        """
        return frozen(self._held.face_cells())

    @property
    def is_boundary(self) -> Array:
        """Whether each face has no right cell on any rank. A periodic face has one."""
        return self._held.is_boundary

    @cached_property
    def face_partners(self) -> Array:
        """The other face of each one's periodic pair, or -1 if it has none or that is not held."""
        return frozen(self._held.face_partners())

    def connectivity(self, source: str, target: str) -> tuple[Array, Array]:
        """CSR offsets and local indices, from cells to anything or from anything to points. Local.

        A cell's are in its own order. A face's corners wind about its normal.
        """
        key = self._kind(source), self._kind(target)
        if key not in self._links:
            offsets, indices = self._held.link(*key)
            self._links[key] = frozen(offsets), frozen(indices)
        return self._links[key]

    def geometry(self) -> Geometry:
        """Volumes, centres and normals, for all held cells and faces. Local."""
        links = self.connectivity("cells", "faces"), self.connectivity("faces", "points")
        return measure(self._tables, self._settings.type_names, *links)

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
        tables = {
            kind: replace(rows, data=fields[kind].data) for kind, rows in self._tables.items()
        }
        sets = {
            kind: {
                name: one.ids[rows[rows < one.n_owned]] for name, rows in fields[kind].sets.items()
            }
            for kind, one in self._kinds.items()
        }
        share = share_of(migrate(Graph(settings.comm, self._held.share), ranks).graph, "migrate")
        return DistributedMesh(place(settings, tables, share, layout.halo.extend(ranks)), sets)

    def to_meshio(self) -> meshio.Mesh:
        """All that this rank holds, with its boundary cells, data and sets. Local.

        The data "point_ids", "cell_ids" and "part" has the ids and owners.
        """
        fields = {kind: checked_fields(one, kind) for kind, one in self._kinds.items()}
        return to_meshio(export.local_mesh(self._held, fields, True).by_type())

    def write(self, path: PathLike) -> None:
        """Write `NAME.pvtu`, each rank its own piece, atomically as a set."""
        with self._settings.comm.together("write") as agreed:
            agreed["path"] = path = as_path(path)
        export.write_set(self._held, self._agreed_fields(), path)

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
