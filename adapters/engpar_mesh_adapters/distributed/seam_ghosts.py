"""Hidden edge types, through which ghosts by points reach across the periodic seam."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.graph.indices import LocalIndices
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import Array, rows_with, take, take_rows
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.distributed.seam import Seam
from engpar_mesh_adapters.mesh.build import MeshTopology, PendingGraph
from engpar_mesh_adapters.model.blocks import incidence

ACROSS_SEAM = "across the seam"


def add_seam_edges(graph: PendingGraph, topology: MeshTopology, seam: Seam) -> None:
    """With cells primary, an edge joins the cells at all copies of a point. With points primary,
    it is a cell on the seam, with the copies of its points as further pins. Collective."""
    holding, piece = topology.holding, topology.holding.piece
    members, labels = seam.point_classes
    places = IdIndex(members).find(piece.ids["points"])
    cells = rows_with(piece.nodes[0], take(places >= 0, piece.nodes[1]))
    nodes = take_rows(*piece.nodes, cells)
    held = np.flatnonzero(places >= 0)
    in_class = _marks(held, labels[places[held]], (len(places), len(members)))
    classes = incidence(nodes, len(places)) @ in_class
    if piece.primary == "cells":
        users = classes.T.tocsr()
        table = _table(np.arange(len(members)), users.indptr, cells[users.indices])
        table = table.select(np.flatnonzero(np.diff(users.indptr)))
    else:
        owners = np.full(len(members), -1, np.int32)
        owners[places[held]] = topology.owners[held]
        owners = holding.comm.allreduce(owners, "max")
        known, pins = np.flatnonzero(owners >= 0), np.empty(len(members), np.int64)
        pins[places[held]] = held
        absent = np.setdiff1d(known, places[held])
        assert isinstance(graph.numbering, LocalIndices)
        pins[absent] = graph.numbering.hold(members[absent], owners[absent])
        count = len(graph.numbering.of_held)
        copies = classes @ _marks(labels[known], pins[known], (len(members), count))
        users = (incidence(nodes, count) + copies).tocsr()
        table = _table(piece.ids["cells"][cells], users.indptr, users.indices)
    graph.tables.append(replace(table, pins=table.pins.astype(np.int32)))
    graph.partial.append(holding.is_spread and piece.primary == "cells")


def _marks(rows: Array, columns: Array, shape: tuple[int, int]) -> "csr_array[np.bool_]":
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _table(ids: Array, offsets: Array, pins: Array) -> EdgeTable:
    return EdgeTable(
        ACROSS_SEAM, ids, offsets.astype(np.int32), pins, {"weights": np.ones(len(ids))}
    )
