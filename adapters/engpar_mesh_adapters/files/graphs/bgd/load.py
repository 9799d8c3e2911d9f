"""Reading a `.bgd` set."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engpar_mesh.graph.ngraph import Graph
from engpar_mesh.graph.table import EdgeTable, concatenate, first_difference, forward_edges
from engpar_mesh.graph.validity import check_validity
from engpar_mesh.parallel.arrays import Array, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import listing
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh_adapters.files.building.merging import first_copies
from engpar_mesh_adapters.files.graphs.arcs import one_of_each_pair
from engpar_mesh_adapters.files.graphs.bgd.layout import SUFFIX, files_named, prefix_of, read_part
from engpar_mesh_adapters.files.graphs.part_lists import PartLists
from engpar_mesh_adapters.files.support.source import (
    BadFile,
    PathLike,
    as_path,
    blame,
    blame_graph,
    files_of_rank,
    split_number,
)
from engpar_mesh_adapters.model.blocks import joined

if TYPE_CHECKING:
    from mpi4py import MPI

_MIXED = "the files come from different graphs"
_NO_EDGES = EdgeTable(None, joined([]), np.zeros(1, np.int32), joined([]), {"weights": np.empty(0)})


def load_graph(prefix: PathLike, comm: MPI.Comm | None = None) -> tuple[Graph, Array]:
    """Read `PREFIX_0.bgd`, `PREFIX_1.bgd`, ...: the graph, and the part of each owned vertex.

    The prefix may be given as the name of one of the files, or of a folder that holds `_0.bgd`.
    Each rank reads an even block of the files and owns their vertices. Collective.
    """
    ranks = Comm.of(comm)
    with ranks.together("load_graph") as agreed:
        path = as_path(prefix)
        with blame(path):
            paths = _paths(files_named(prefix), prefix_of(path))
        agreed["the files"] = [file.name for file in paths]
        numbers = files_of_rank(len(paths), ranks.rank, ranks.size)
        parts = [_read(paths, number) for number in numbers]
    forms = ranks.union({_form(part) for part in parts})
    with blame(path):
        is_hypergraph, n_types, has_coords = _common_form(set(forms))
    ids = joined([part.ids for part in parts])
    order = stable_order(ids) if len(parts) > 1 else np.arange(len(ids))
    labels = np.repeat(np.array(numbers, np.int32), [len(part.ids) for part in parts])[order]
    weights = joined([part.weights for part in parts])[order]
    coords = np.concatenate([np.empty((0, 3)), *(p.coords for p in parts if p.coords is not None)])
    g = Graph(ranks)
    with blame_graph(path):
        g.construct_verts(
            is_hypergraph, ids[order], weights, coords=coords[order] if has_coords else None
        )
        for number in range(n_types):
            read = _hyperedges if is_hypergraph else _plain_edges
            table = read(ranks, path, parts, number)
            g.construct_edges(
                table.ids, np.diff(table.offsets), table.pins, table.columns["weights"]
            )
        g.construct_ghosts()
        check_validity(g)
        _check_ghosts(g, path, parts, labels)
    return g, labels


def _paths(found: dict[int, Path], prefix: Path) -> list[Path]:
    for number in range(max(len(found), 1)):
        if number not in found:
            stem = split_number(found[min(found)])[0] if found else prefix.name
            raise BadFile(f"{stem}_{number}{SUFFIX} is missing; a set has every part from 0")
    return [found[number] for number in range(len(found))]


def _read(paths: list[Path], number: int) -> PartLists:
    with blame(paths[number]):
        part = read_part(paths[number])
        if (highest := part.ghost_parts.max(initial=0)) >= len(paths):
            raise BadFile(f"it has ghosts of part {highest}, whose file is missing")
        return part


def _form(part: PartLists) -> tuple[bool, int, bool | None]:
    return part.is_hypergraph, len(part.edges), part.coords is not None if len(part.ids) else None


def _common_form(forms: set[tuple[bool, int, bool | None]]) -> tuple[bool, int, bool]:
    kinds, has_coords = {form[:2] for form in forms}, {form[2] for form in forms} - {None}
    if len(kinds) > 1 or len(has_coords) > 1:
        raise BadFile(f"the parts differ in kind, edge types or having coordinates; {_MIXED}")
    return *kinds.pop(), any(has_coords)


def _hyperedges(comm: Comm, path: Path, parts: list[PartLists], number: int) -> EdgeTable:
    """The edges of this rank's files, each once."""
    table = concatenate([_NO_EDGES, *(part.edges[number] for part in parts)])
    with comm.together(), blame(path):
        if len(parts) > 1:
            firsts, places = first_copies(table.ids)
            copies = np.flatnonzero(firsts[places] != np.arange(len(places)))
            difference = first_difference(
                table.select(copies), table.select(firsts[places[copies]])
            )
            if difference:
                subject, wrong = difference
                edges = listing(table.ids[copies[wrong]])
                raise BadFile(f"the copies of edge {edges} disagree on their {subject}; {_MIXED}")
            table = table.select(firsts)
    return table


def _plain_edges(comm: Comm, path: Path, parts: list[PartLists], number: int) -> EdgeTable:
    """The undirected edges that touch this rank. A file has the arcs that leave its vertices."""
    with comm.together(), blame(path):
        arcs = concatenate([_NO_EDGES, *(_leaving(part, part.edges[number]) for part in parts)])
    if comm.any(len(Directory(comm, arcs.ids).clashes()[0])):
        # The files number their arcs each on their own, so count them through the set instead.
        arcs = replace(arcs, ids=comm.sum_below(len(arcs.ids)) + np.arange(len(arcs.ids)))
    if comm.size > 1:
        owners = Directory(comm, joined([part.ids for part in parts])).find(arcs.pins[1::2])
        cut = np.flatnonzero((owners != comm.rank) & (owners >= 0))
        arcs = concatenate([arcs, forward_edges(Exchange(comm, owners[cut], cut), arcs)])
    with comm.together(), blame(path):
        kept = one_of_each_pair(arcs.ids, arcs.pins[::2], arcs.pins[1::2], arcs.columns["weights"])
    return arcs.select(kept[stable_order(arcs.ids[kept])])


def _leaving(part: PartLists, arcs: EdgeTable) -> EdgeTable:
    wrong = np.diff(arcs.offsets) != 2
    if wrong.any():
        raise BadFile(f"edge {listing(arcs.ids[wrong])} of a plain graph does not have two pins")
    return arcs.select(np.flatnonzero(np.isin(arcs.pins[::2], part.ids)))


def _check_ghosts(g: Graph, path: Path, parts: list[PartLists], labels: Array) -> None:
    ghosts = joined([part.ghost_ids for part in parts])
    wrong = g.lookup(ghosts, labels) != joined([part.ghost_parts for part in parts])
    with g._comm.together(), blame(path):
        if wrong.any():
            raise BadFile(f"ghost {listing(ghosts[wrong])} is given the wrong owner; {_MIXED}")
