"""Partition files with one label per line, as METIS writes them or as OpenFOAM reads them."""

import gzip
import re
from collections.abc import Iterable
from pathlib import Path

import meshio
import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arguments import as_integers
from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, stable_order
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.files.formats.exodus.reader import EXODUS_SUFFIXES, read_processor_ids
from engpar_mesh_adapters.files.formats.foam import decomposition
from engpar_mesh_adapters.files.support.atomic import atomic_write
from engpar_mesh_adapters.files.support.numbers import Rows, whole
from engpar_mesh_adapters.files.support.source import BadFile, PathLike, as_path, blame, read_text
from engpar_mesh_adapters.model.conversion import as_local
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.selection import as_primary, cell_mask, hosts

_NAME = re.compile(r"\.(txt|labels|[en]?parts?|partition)(\.?\d+)?$|\.part\d+\..*kahypar$", re.I)


def is_label_file(path: PathLike) -> bool:
    """Whether the name is one that label files have, such as `.txt`, `.parts` or `.part.8`."""
    return bool(_NAME.search(as_path(path).name)) or decomposition.is_decomposition(as_path(path))


def labels_only_cells(path: PathLike) -> bool:
    """Whether this is one of the solvers' own files, which have no place for points' parts."""
    path = as_path(path)
    return decomposition.is_decomposition(path) or path.suffix.lower() in EXODUS_SUFFIXES


def read_parts(
    path: PathLike,
    mesh: meshio.Mesh | LocalMesh | None = None,
    *,
    primary: str = "points",
    cell_types: Iterable[str] | None = None,
) -> Array:
    """The labels, from 0, in a label file, a `cellDecomposition` or an Exodus file.

    With a mesh, there must be one for each primary entity. Cells are listed in the order of the
    mesh's source file, and come back block by block, as `from_mesh` counts them.
    """
    path, mesh = as_path(path), None if mesh is None else as_local(mesh)
    order = _line_order(mesh, primary, cell_types)
    with blame(path):
        labels = _stored(path)
        if mesh is None or order is None:
            return labels
        if len(labels) == len(order):
            return labels[stable_order(order)]
        if primary == "cells" and (parts := _of_other_cells(mesh, labels, cell_types)) is not None:
            return parts
        other = "cells" if primary == "points" else "points"
        count = len(mesh.points) if other == "points" else cell_mask(mesh, cell_types).sum()
        hint = (
            f"it suits the {other}, so make them primary"
            if len(labels) == count
            else "it is for another mesh"
        )
        raise BadFile(f"it has {len(labels)} labels for {len(order)} {primary}; {hint}")


def _of_other_cells(mesh: LocalMesh, labels: Array, cell_types: object) -> Array | None:
    """From a file without lines for shells and beams, which take the part of a cell that they
    touch; or, if types are named, with lines for all elements or for boundary cells too."""
    order, choices = mesh.file_order(), [mesh.highest_cells()]
    if cell_types is not None:
        choices = [cell_mask(mesh), np.ones(mesh.n_cells, bool)]
    for has_line in choices:
        if has_line.sum() == len(labels):
            parts = np.zeros(mesh.n_cells + 1, np.int32)
            parts[order[has_line[order]]] = labels
            return np.asarray(parts[hosts(mesh, has_line)][cell_mask(mesh, cell_types)])
    return None


def write_parts(
    path: PathLike,
    parts: ArrayLike,
    mesh: meshio.Mesh | LocalMesh | None = None,
    *,
    primary: str = "points",
    cell_types: Iterable[str] | None = None,
) -> None:
    """Write one label on each line, atomically, in the order that `read_parts` expects."""
    order = _line_order(None if mesh is None else as_local(mesh), primary, cell_types)
    labels = as_labels(parts, None if order is None else len(order), primary[:-1])
    lines = (labels if order is None else labels[order]).tolist()
    path, text = as_path(path), b"%d\n" * len(lines) % tuple(lines)
    if decomposition.is_decomposition(path):
        if mesh is not None and primary != "cells":
            raise InputError(f"{path.name} has a label for each cell, so make the cells primary")
        text = decomposition.framed(path.name.removesuffix(".gz"), text, len(lines))
        text = gzip.compress(text) if path.suffix == ".gz" else text
    with atomic_write(path) as staged:
        staged.write_bytes(text)


def _stored(path: Path) -> Array:
    if not labels_only_cells(path):
        return _parse(read_text(path))
    is_foam = decomposition.is_decomposition(path)
    labels = decomposition.read_decomposition(path) if is_foam else read_processor_ids(path)
    wrong = (labels < 0) | (labels >= MAX_LOCAL)
    if wrong.any():
        raise BadFile(f"it has the label {labels[wrong][0]}; labels are from 0 to {MAX_LOCAL - 1}")
    return labels.astype(np.int32)


def _parse(text: bytes) -> Array:
    rows = Rows.of(re.sub(rb"[%#].*", b"", text), float, "the file", blanks=True)
    crowded = np.flatnonzero(rows.lengths > 1)
    if len(crowded):
        count = rows.lengths[crowded[0]]
        raise BadFile(f"line {crowded[0] + 1} has {count} numbers; put one label on each line")
    labels = whole(rows.values, "labels")
    wrong = (labels < 0) | (labels >= MAX_LOCAL)
    if wrong.any():
        lines = np.flatnonzero(rows.lengths)[wrong] + 1
        raise BadFile(
            f"line {lines[0]} has {labels[wrong][0]}; labels are from 0 to {MAX_LOCAL - 1}"
        )
    return labels.astype(np.int32)


def as_labels(parts: object, count: int | None, per: str, most_parts: int = MAX_LOCAL) -> Array:
    """The caller's labels, checked, as int32."""
    labels = as_integers(parts, "parts", count, per)
    wrong = (labels < 0) | (labels >= most_parts)
    if wrong.any():
        raise InputError(f"parts must be from 0 to {most_parts - 1}, not {listing(labels[wrong])}")
    return labels.astype(np.int32)


def _line_order(mesh: LocalMesh | None, primary: str, cell_types: object) -> Array | None:
    """The entity that each line is about."""
    if as_primary(primary) == "points" or mesh is None:
        return None if mesh is None else np.arange(len(mesh.points))
    is_cell, order = cell_mask(mesh, cell_types), mesh.file_order()
    return np.asarray((np.cumsum(is_cell) - 1)[order[is_cell[order]]])
