"""The files that a command writes. Rank 0 writes all but a `.bgd` set."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import engpar_mesh as em
from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cli.case import Case, holds_graph
from engpar_mesh_adapters.files.detect import mesh_format
from engpar_mesh_adapters.files.formats.exodus.reader import EXODUS_SUFFIXES
from engpar_mesh_adapters.files.formats.exodus.writer import NOT_FROM_EXODUS
from engpar_mesh_adapters.files.formats.foam.decomposition import (
    check_manual_method,
    is_decomposition,
)
from engpar_mesh_adapters.files.formats.foam.reader import mesh_folder
from engpar_mesh_adapters.files.parts.labels import is_label_file
from engpar_mesh_adapters.files.support.source import BadFile, blame
from engpar_mesh_adapters.files.write import check_output
from engpar_mesh_adapters.pictures.figure import check_picture


def check_outputs(options: Namespace, n_parts: int) -> None:
    """Refuse now what could only fail after the work. Local."""
    if options.cutaway is not None and options.plot is None:
        raise InputError("--cutaway needs --plot")
    if options.plot is not None:
        check_picture(options.plot, options.cutaway)
    if options.output is None:
        return
    suffix = _suffix(options)
    if options.command == "split" and suffix not in (".pvtu", ".bgd"):
        raise InputError(f"split writes NAME.pvtu or PREFIX.bgd, not {options.output}")
    if holds_graph(options) and suffix != ".bgd" and not is_label_file(options.output):
        raise InputError(f"{options.file} holds a graph, so write a label file or PREFIX.bgd")
    if options.layers < 0 or (suffix == ".bgd" and options.layers != 1):
        raise InputError("--layers must not be negative, and a .bgd set has exactly one layer")
    if suffix == ".bgd" and (options.groups or options.columns):
        raise InputError("a .bgd set has no place for groups; write a label file, then split by it")
    if is_decomposition(Path(options.output)) and options.primary != "cells":
        raise InputError("a cellDecomposition has a label for each cell, so use --primary cells")
    if is_decomposition(Path(options.output)) and (mesh := mesh_folder(Path(options.file))):
        with blame(Path(options.file)):
            check_manual_method(mesh)
    if suffix in EXODUS_SUFFIXES:
        with blame(Path(options.file)):
            if mesh_format(Path(options.file), options.format) != "exodus":
                raise BadFile(NOT_FROM_EXODUS)
    check_output(options.output, n_parts)


def write_outputs(
    options: Namespace,
    case: Case,
    parts: Array,
    report: em.Report | None,
    goals: dict[EdgeKey, float],
) -> None:
    """Collective."""
    path, cells = options.output, {"primary": options.primary, "cell_types": options.cell_types}
    if _suffix(options) == ".bgd":
        em.save_graph(case.graph, Path(path).with_suffix(""), parts)
        path = None
    if path is None and options.plot is None:
        return
    labels = case.graph.gather(parts)
    with case.comm.together():
        if labels is None:
            return
        if _suffix(options) == ".pvtu":
            em.split_mesh(path, case.mesh, labels, **cells, layers=options.layers)
        elif path is not None and is_label_file(path):
            em.write_parts(path, labels, case.mesh, **cells)
        elif path is not None:
            em.write_mesh(path, case.mesh, labels, **cells)
        if options.plot is not None:
            em.plot_parts(
                case.mesh,
                labels,
                **cells,
                report=report,
                tolerances=goals or None,
                cutaway=options.cutaway,
                path=options.plot,
            )


def _suffix(options: Namespace) -> str:
    return Path(options.output or "").suffix.lower()
