"""`distribute`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arguments import as_flag, as_integer
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.distributed import intake
from engpar_mesh_adapters.distributed.fields import from_owners, land_data
from engpar_mesh_adapters.distributed.given import Given, Reading
from engpar_mesh_adapters.distributed.manifest import Manifest
from engpar_mesh_adapters.distributed.mesh import DistributedMesh
from engpar_mesh_adapters.distributed.placement import place
from engpar_mesh_adapters.distributed.settings import Settings
from engpar_mesh_adapters.mesh.holding import Holding, checked_options
from engpar_mesh_adapters.mesh.loading import load_source
from engpar_mesh_adapters.mesh.piece import Request

if TYPE_CHECKING:
    from mpi4py import MPI


def distribute(
    mesh: Any,
    owners: ArrayLike | str | None = None,
    *,
    comm: MPI.Comm | None = None,
    primary: Literal["points", "cells"] = "points",
    ghosts_by: Literal["points", "faces"] = "points",
    layers: int = 1,
    edges: bool = False,
    periodic: bool = False,
    edge_types: Iterable[str] | None = None,
    cell_weights: Mapping[str, float] | ArrayLike | str | None = None,
    point_weights: ArrayLike | str | None = None,
    cell_types: Iterable[str] | None = None,
    point_ids: ArrayLike | str | None = None,
    cell_ids: ArrayLike | str | None = None,
    groups: ArrayLike | str | None = None,
    index_base: int = 0,
) -> DistributedMesh:
    """Spread a mesh over the ranks, with its faces, data and sets. Collective.

    With cells primary, a cell is a ghost if it shares a point or a face, as `ghosts_by` says, for
    so many `layers`. With points primary, a rank holds every cell that touches one of its points.
    `edges` derives a solid mesh's edges too. The other arguments are `from_mesh`'s.
    """
    ranks = Comm.of(comm)
    with ranks.together("distribute") as agreed:
        agreed["periodic"] = periodic = as_flag(periodic, "periodic")
        agreed["edges"] = edges = as_flag(edges, "edges")
        agreed["layers"] = layers = as_integer(layers, "layers")
        agreed["ghosts_by"] = connectors = _connectors(primary, ghosts_by, layers, periodic)
        if edge_types is None and primary == "cells":
            edge_types = connectors
        agreed["edge_types"] = names = checked_options(primary, edge_types, cell_weights, periodic)
        index_base = as_integer(index_base, "index_base", 0, 1)
    request = Request(
        primary, index_base, owners, cell_weights, point_weights, point_ids, cell_ids, groups
    )
    holding, reading = _hold(ranks, mesh, request, cell_types)
    type_names = sorted(set(map(intake.type_name, holding.cell_types)))
    dimension = max(map(topology.dimension, type_names), default=0)
    has_edges = dimension != 2 and (edges or reading.manifest.names_kind("edges"))
    sides = {
        kind: intake.linked_sides(holding, kind) for kind in ["faces", "edges"][: 1 + has_edges]
    }
    holding.sides = {kind: found for kind, (found, _) in sides.items()}
    given = Given(holding, reading, dimension, index_base)
    shipment = holding.prepare(list(dict.fromkeys(names + connectors * bool(layers))), periodic)
    stock = intake.stock_of(holding, sides, type_names, index_base)
    sets = given.attach(holding, stock)
    pairs = intake.periodic_pairs(ranks, holding.pairs, stock["faces"])
    spare_id = int(ranks.allreduce(stock["cells"].ids.max(initial=-1), "max")) + 1
    settings = Settings(
        ranks, primary, layers, names, connectors, type_names, dimension, *pairs, spare_id
    )
    new_owners: Array = holding.owners.astype(np.int32)
    del holding, sides
    placed = place(settings, stock, shipment.distribute(), new_owners)
    for kind, rows in placed.stock.items():
        layout = placed.layouts[kind]
        rows.data = from_owners(layout, rows.data) | land_data(layout, *given.on_sides(kind))
    points = placed.stock["points"]
    points.columns = from_owners(placed.layouts["points"], points.columns)
    return DistributedMesh(settings, placed, sets)


def _connectors(primary: object, ghosts_by: object, layers: int, periodic: bool) -> list[str]:
    """The edge types through which ghosts are found."""
    if ghosts_by not in ("points", "faces"):
        raise InputError(f'ghosts_by must be "points" or "faces", not {ghosts_by!r}')
    if primary == "cells":
        return [str(ghosts_by), "faces"][: 1 + (periodic and ghosts_by == "points")]
    if primary == "points" and (ghosts_by == "faces" or not layers):
        raise InputError(
            "with points primary, a rank holds every cell that touches one of its points; "
            'layers=0 and ghosts_by="faces" need primary="cells"'
        )
    return ["cells"]


def _hold(
    comm: Comm, mesh: object, request: Request, cell_types: object
) -> tuple[Holding, Reading]:
    source, request = load_source(comm, mesh, request, side_sets=True)
    with comm.together():
        manifest = Manifest.of(source.field_data)
    manifest = comm.bcast(manifest, comm.lowest_rank(manifest.width is not None) or 0)
    source = replace(source, points=source.points[:, : manifest.width])
    id_names = [name for name in (request.point_ids, request.cell_ids) if isinstance(name, str)]
    reading = Reading(comm, manifest, id_names, comm.any(isinstance(mesh, str | os.PathLike)))
    return Holding(comm, source, request, cell_types), reading
