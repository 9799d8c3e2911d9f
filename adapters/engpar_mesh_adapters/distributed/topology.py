"""From a piece and its sides to a table for each kind of entity."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, row_of_entries, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.exchange import allgather_rows
from engpar_mesh_adapters.cells.polyhedra import Polyhedra
from engpar_mesh_adapters.distributed.entity_tables import (
    FACE_CORNERS,
    FACE_SIZES,
    EntityTable,
    Tables,
)
from engpar_mesh_adapters.mesh.build import Topology
from engpar_mesh_adapters.mesh.sides import Sides, cells_beside, slot_offsets
from engpar_mesh_adapters.model.blocks import Block, Csr, joined, per_cell


def entity_tables(topology: Topology) -> tuple[list[str], Tables]:
    """The names of the cell types, and the tables without their data. Collective."""
    holding, piece = topology.holding, topology.holding.piece
    names = sorted(set(map(_type_name, holding.cell_types)))
    types = [names.index(_type_name(block.type)) for block in piece.blocks]
    links = {"points": piece.nodes} | (_polyhedra(piece.blocks) if "polyhedron" in names else {})
    tables = {
        "cells": EntityTable(
            piece.ids["cells"], {"types": per_cell(piece.blocks, types, np.uint16)}, links=links
        ),
        "points": EntityTable(piece.ids["points"], {"coords": piece.columns["points"]["coords"]}),
    }
    for kind, sides in topology.sides.items():
        links[kind], tables[kind] = _link(sides, piece.blocks, kind), EntityTable(sides.ids)
    ends = cells_beside(holding.points, topology.sides["faces"], piece.ids["cells"])
    tables["faces"].columns["cells"] = ends
    return names, tables


def _type_name(cell_type: str) -> str:
    """Polyhedra are one type, however many points they have."""
    return "polyhedron" if cell_type.startswith("polyhedron") else cell_type


def _link(sides: Sides, blocks: list[Block], kind: str) -> Csr:
    """Each cell's sides, in its own order."""
    offsets = slot_offsets(blocks, kind)
    rows = np.full(offsets[-1], -1, np.int32)
    rows[sides.slots] = row_of_entries(sides.cells[0])
    if len(rows) == len(sides.cells[1]):
        return offsets, rows
    # Some sides have collapsed.
    return offsets_of(np.bincount(sides.cells[1], minlength=len(offsets) - 1)), rows[rows >= 0]


def _polyhedra(blocks: list[Block]) -> dict[str, Csr]:
    listed = [(block.positions, block.faces) for block in blocks if block.faces is not None]
    positions, counts = joined([at for at, _ in listed]), np.zeros(sum(map(len, blocks)), np.int32)
    faces = Polyhedra.joined([some for _, some in listed])[stable_order(positions)]
    counts[np.sort(positions)] = np.diff(faces.face_offsets)
    offsets = offsets_of(counts)
    return {
        FACE_SIZES: (offsets, np.diff(faces.corner_offsets)),
        FACE_CORNERS: (faces.corner_offsets[offsets], faces.corners.astype(np.int32)),
    }


def periodic_pairs(comm: Comm, pairs: Array, faces: EntityTable) -> tuple[Array, Array]:
    """On every rank, the pairs that the holders know, and the cell of each face in them."""
    pairs = allgather_rows(comm, pairs if comm.rank == comm.lowest_rank(len(pairs)) else pairs[:0])
    rows, cells = faces.index.find(pairs.ravel()), np.full(pairs.size, np.iinfo(np.int64).min)
    cells[rows >= 0] = faces.columns["cells"][rows[rows >= 0], 0]
    return pairs, comm.allreduce(cells, "max").reshape(-1, 2)
