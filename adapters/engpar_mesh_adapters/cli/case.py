"""The file that a command works on: its graph, its stored parts, and on rank 0 its mesh."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import engpar_mesh as em
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.files.detect import is_foam_case
from engpar_mesh_adapters.files.graphs.read import graph_format
from engpar_mesh_adapters.files.parts.labels import as_labels, is_label_file, labels_only_cells
from engpar_mesh_adapters.files.read import load_mesh
from engpar_mesh_adapters.mesh.piece import cell_blocks, kind_with, rows_of
from engpar_mesh_adapters.model.mesh import PART, LocalMesh
from engpar_mesh_adapters.model.selection import NOBODY, cell_mask, lowest_incident

if TYPE_CHECKING:
    from mpi4py import MPI

#: A command lists every part, so it takes fewer than the library does.
MOST_PARTS = 1 << 20

_MESH_OPTIONS: tuple[str, ...] = (
    "zone",
    "edge_type",
    "cell_weights",
    "point_weights",
    "groups",
    "columns",
    "plot",
)
_MESH_OPTIONS += ("cell_types", "periodic", "step", "cut_faces", "keep")


@dataclass(frozen=True)
class Case:
    """The graph's vertices are dealt out in blocks, whatever its parts are."""

    comm: Comm
    graph: em.Graph
    #: A `LocalMesh` on rank 0; None elsewhere, and for a graph file.
    mesh: Any
    #: The part of each owned vertex, if the file or `--parts` gives one.
    parts: Array | None
    #: "points", and "cells" by type; for a graph file, its vertices and edges.
    counts: dict[str, Any]


def holds_graph(options: Namespace) -> bool:
    if options.format == "metis":  # the name of both of METIS's formats
        return Path(options.file).suffix.lower() != ".mesh"
    return (options.format or graph_format(options.file)) in ("metis", "hmetis", "bgd")


def fill_defaults(options: Namespace) -> None:
    """The defaults that depend on the files: solvers divide cells. Local."""
    is_case = is_foam_case(Path(options.file), options.format)
    if options.primary is None:
        named = filter(None, (options.output, options.parts))
        by_cells = is_case or (any(map(labels_only_cells, named)) and not holds_graph(options))
        options.primary = "cells" if by_cells else "points"
    if (is_case or options.cut_faces) and options.edge_type is None and options.primary == "cells":
        options.edge_type = ["faces"]


def open_case(options: Namespace, world: MPI.Comm | None) -> Case:
    """Collective."""
    return _open_graph(options, world) if holds_graph(options) else _open_mesh(options, world)


def _open_mesh(options: Namespace, world: MPI.Comm | None) -> Case:
    comm, mesh, labels, counts = Comm.of(world), None, None, {}
    groups, step = getattr(options, "groups", None), -1 if options.step is None else options.step
    with comm.together():
        if comm.rank == 0:
            mesh = load_mesh(options.file, file_format=options.format, zone=options.zone, step=step)
            is_cell = cell_mask(mesh, options.cell_types)
            counts = {"points": len(mesh.points), "cells": _cell_counts(mesh, is_cell)}
            labels = _mesh_labels(mesh, is_cell, options)
            if getattr(options, "columns", False):
                groups = em.boundary_layer_columns(
                    mesh, primary=options.primary, cell_types=options.cell_types
                )
    graph = em.from_mesh(
        mesh,
        comm=world,
        primary=options.primary,
        edge_types=options.edge_type,
        cell_weights=options.cell_weights,
        point_weights=options.point_weights,
        cell_types=options.cell_types,
        groups=groups,
        periodic=options.periodic,
        cut_faces=options.cut_faces,
        keep_together=getattr(options, "keep", None),
    )
    parts = graph.scatter(labels) if comm.any(labels is not None) else None
    return Case(comm, graph, mesh, parts, comm.bcast(counts))


def _open_graph(options: Namespace, world: MPI.Comm | None) -> Case:
    comm, parts, labels = Comm.of(world), None, None
    given = [name for name in _MESH_OPTIONS if getattr(options, name, None) not in (None, False)]
    if given or options.primary != "points":
        flag = (given or ["primary"])[0].replace("_", "-")
        raise InputError(f"--{flag} is for meshes, and {options.file} holds a graph")
    if (options.format or graph_format(options.file)) == "bgd":
        graph, parts = em.load_graph(options.file, comm=world)
    else:
        graph = em.read_graph(options.file, comm=world, file_format=options.format)
    if options.parts is not None and not (options.parts == "part" and parts is not None):
        with comm.together():
            if comm.rank == 0:
                labels = em.read_parts(options.parts)
                labels = as_labels(labels, graph.n_global, "vertex", MOST_PARTS)
        parts = graph.scatter(labels)
    edges = {str(key): edges.n_global for key, edges in graph.edges.items()}
    return Case(comm, graph, None, parts, {"points": graph.n_global, "cells": edges})


def _cell_counts(mesh: LocalMesh, is_cell: Array) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for block in mesh.blocks:
        name = block.type.rstrip("0123456789") if block.type.startswith("poly") else block.type
        counts[name] += int(is_cell[block.span].sum())
    return dict(+counts)


def _mesh_labels(mesh: LocalMesh, is_cell: Array, options: Namespace) -> Array | None:
    """A label per primary entity. From the other kind's, each takes the lowest incident."""
    name, primary = options.parts, options.primary
    if (kind := kind_with(mesh, name or PART, primary)) is not None:
        found = rows_of(mesh, is_cell, kind, name or PART, "--parts")
    elif name is None:
        return None
    elif is_label_file(name) or Path(name).is_file():
        kind = "cells" if labels_only_cells(name) else primary
        found = em.read_parts(name, mesh, primary=kind, cell_types=options.cell_types)
    else:
        raise InputError(
            f"--parts: {name!r} is neither a label file nor one of the mesh's arrays, which "
            f"are {[*mesh.point_data, *mesh.cell_data]}"
        )
    labels = as_labels(found, None, "", MOST_PARTS)
    if kind != primary:
        labels = lowest_incident(cell_blocks(mesh, is_cell), labels, len(mesh.points), primary)
    return np.where(labels == NOBODY, 0, labels)
