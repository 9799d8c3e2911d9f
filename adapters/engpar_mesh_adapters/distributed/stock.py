"""The rows of each kind of entity that a rank has in hand, and fetching those that it lacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, take, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.registry import Fetch
from engpar_mesh_adapters.cells.polyhedra import Polyhedra
from engpar_mesh_adapters.mesh.blocks import CheckedBlock
from engpar_mesh_adapters.model.blocks import groups_of

Ragged = tuple[Array, Array]
#: Polyhedra's faces: how many corners each has, and where those are among the cell's points.
FACE_SIZES, FACE_CORNERS = "face sizes", "face corners"


@dataclass
class Rows:
    """Entities of one kind. All ranks have the same names in each mapping."""

    ids: Array
    #: The mesh's own: points' "coords", cells' "types", and faces' lowest and highest "cells".
    columns: dict[str, Array] = field(default_factory=dict)
    data: dict[str, Array] = field(default_factory=dict)
    #: The cells' CSR rows. Under a kind's name, they index its rows.
    links: dict[str, Ragged] = field(default_factory=dict)

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.ids)

    def select(self, rows: Array) -> Rows:
        return Rows(
            take(self.ids, rows),
            {name: take(values, rows) for name, values in self.columns.items()},
            {name: take(values, rows) for name, values in self.data.items()},
            {name: take_rows(*link, rows) for name, link in self.links.items()},
        )


#: By kind: "cells" first, then "points", "faces" and maybe "edges".
Stock = dict[str, Rows]


def fetch_missing(comm: Comm, stock: Stock, cell_ids: Array, point_ids: Array) -> None:
    """Add these cells, with all that they link to, and these points. Collective.

    Whoever provides a cell has all its entities, so only cells and lone points need a directory.
    """
    asked: defaultdict[str, list[tuple[Array, Array]]] = defaultdict(list)
    for kind, wanted in (("cells", cell_ids), ("points", point_ids)):
        missing = wanted[stock[kind].index.find(wanted) < 0]
        if comm.any(len(missing)):
            asked[kind].append((missing, Directory(comm, stock[kind].ids).find(missing)))
    arrived: Stock = {}
    for kind in stock:
        if kind in asked:
            arrived[kind], providers = _fetched(comm, stock, kind, asked[kind])
            for name, (offsets, ids) in arrived[kind].links.items():
                if name in stock:
                    asked[name].append((ids, np.repeat(providers, np.diff(offsets))))
    for kind, rows in reversed(arrived.items()):
        for name, (offsets, ids) in rows.links.items():
            rows.links[name] = offsets, stock[name].index.find(ids) if name in stock else ids
        stock[kind] = _end_to_end(stock[kind], rows)


def _fetched(
    comm: Comm, stock: Stock, kind: str, asked: list[tuple[Array, Array]]
) -> tuple[Rows, Array]:
    """The rows that are not here yet, with global ids in their links; and who sent each."""
    own, (ids, providers) = stock[kind], map(np.concatenate, zip(*asked, strict=True))
    absent = np.flatnonzero(own.index.find(ids) < 0)
    ids, firsts = np.unique(ids[absent], return_index=True)
    providers = providers[absent[firsts]]
    plan = Exchange(comm, providers)
    rows = own.index.find(plan.forward(ids))
    fetch, links = Fetch(plan, rows), {}
    for name, link in own.links.items():
        offsets, values = take_rows(*link, rows)
        values = take(stock[name].ids, values) if name in stock else values
        links[name] = plan.reverse_ragged(offsets, values)
    columns, data = ({n: fetch(v) for n, v in some.items()} for some in (own.columns, own.data))
    return Rows(ids, columns, data, links), providers


def _end_to_end(first: Rows, second: Rows) -> Rows:
    if not len(second.ids):
        return first
    columns, data = (
        {name: np.concatenate([ours[name], theirs[name]]) for name in ours}
        for ours, theirs in ((first.columns, second.columns), (first.data, second.data))
    )
    links = {
        name: (
            offsets_of(np.concatenate([np.diff(offsets), np.diff(second.links[name][0])])),
            np.concatenate([values, second.links[name][1]]),
        )
        for name, (offsets, values) in first.links.items()
    }
    return Rows(np.concatenate([first.ids, second.ids]), columns, data, links)


def cell_blocks(cells: Rows, type_names: list[str]) -> Iterator[tuple[Array, CheckedBlock]]:
    """The cells of each type and width: their rows, and their points."""
    offsets, pins = cells.links["points"]
    keys = np.diff(offsets).astype(np.int64) * len(type_names) + cells.columns["types"]
    for key, rows in groups_of(keys):
        name, faces = type_names[key % len(type_names)], None
        if name == "polyhedron":
            face_offsets, sizes = take_rows(*cells.links[FACE_SIZES], rows)
            corners = take_rows(*cells.links[FACE_CORNERS], rows)[1]
            faces = Polyhedra(face_offsets, offsets_of(sizes), corners)
        nodes = take_rows(offsets, pins, rows)[1].reshape(len(rows), -1)
        yield rows, CheckedBlock(name, nodes, faces=faces)
