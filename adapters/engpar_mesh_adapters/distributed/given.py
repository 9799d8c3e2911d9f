"""The data and sets that come with a mesh, sorted by the kind of entity that they are about."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engpar_mesh.parallel.arguments import as_rows, common_rows
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.distributed.fields import Fields, as_members
from engpar_mesh_adapters.distributed.manifest import RESERVED, Manifest
from engpar_mesh_adapters.distributed.stock import Stock
from engpar_mesh_adapters.mesh.holding import Holding
from engpar_mesh_adapters.mesh.lying import sides_under
from engpar_mesh_adapters.mesh.periodic import PAIR_LABELS
from engpar_mesh_adapters.mesh.piece import Cells
from engpar_mesh_adapters.mesh.source import Source
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.encoding import SET_PREFIX, TAGS
from engpar_mesh_adapters.model.mesh import FILE_ORDER

#: meshio keeps entity tags among the cell sets.
_NO_SET = "gmsh:bounding_entities"


def _lower_cells(source: Source, dimension: int) -> Source:
    """The mesh with its boundary cells of one dimension chosen."""
    blocks = [
        at
        for at, (name, cells) in enumerate(source.cells)
        if at not in source.chosen and len(cells) and topology.dimension(name) == dimension
    ]
    return replace(source, chosen=tuple(blocks))


@dataclass(frozen=True)
class Reading:
    """Takes the fields out of a source. Rows count its points or chosen cells, as given."""

    comm: Comm
    manifest: Manifest
    #: The arrays that gave the ids.
    id_names: list[str]
    #: A set of files may have an array in only some of them, which is then left out.
    is_from_files: bool

    def fields(self, source: Source, kind: str) -> Fields:
        """Every name on every rank. Collective."""
        with self.comm.together():
            count, (data, sets) = _of_points(source) if kind == "points" else _of_cells(source)
            for name in [name for name in data if name.startswith(SET_PREFIX)]:
                sets.setdefault(name.removeprefix(SET_PREFIX), np.flatnonzero(data.pop(name)))
            data = self._restored(data, kind, count)
        names = self.comm.union(data)
        lacking = self.comm.union(name for name in names if count and name not in data)
        if lacking and not self.is_from_files:
            name, rank = next(iter(lacking.items()))
            raise InputError(
                f"rank {names[name]} has the data {name!r} on its {kind}, and rank {rank} has not; "
                "give it on all"
            )
        listed = [name for its_kind, name in self.manifest.sets if its_kind == kind]
        filled = self.comm.union([*listed, *(name for name in sets if len(sets[name]))])
        return Fields(
            {
                name: common_rows(self.comm, data.get(name, np.empty(0)), f"the data {name!r}")
                for name in names
                if name not in lacking
            },
            {name: sets.get(name, joined([])) for name in filled},
        )

    def _restored(self, data: dict[str, Array], kind: str, count: int) -> dict[str, Array]:
        ours = {*self.id_names, PAIR_LABELS, *(() if kind == "cells" else [FILE_ORDER])}
        if self.manifest.width is not None:
            entries = (e for e in self.manifest.data if (e.kind == "points") == (kind == "points"))
            ours |= {*RESERVED, *(entry.stored for entry in entries)}
        found = {}
        for entry in self.manifest.data:
            if entry.kind == kind and (entry.stored in data or not count):
                stored = data.get(entry.stored, np.empty((0, *entry.shape), entry.dtype))
                found[entry.name] = entry.restored(stored)
        return found | {name: values for name, values in data.items() if name not in ours}


class Given:
    """What the input says of each kind. Boundary cells stand for the sides that they lie on."""

    def __init__(self, holding: Holding, reading: Reading, dimension: int, first_id: int) -> None:
        """The holding has its sides. Collective."""
        comm, source = holding.comm, holding.piece.source
        self._fields = {kind: reading.fields(source, kind) for kind in ("cells", "points")}
        self._side_ids: dict[str, Array] = {}
        for kind, sides in holding.sides.items():
            lower = _lower_cells(source, dimension - 1 if kind == "faces" else 1)
            with comm.together():
                cells = Cells(lower)
            self._fields[kind], self._side_ids[kind] = reading.fields(lower, kind), joined([])
            if comm.any(cells.count):
                ids = sides_under(cells, holding.points, sides)
                self._side_ids[kind] = np.where(ids < 0, -1, ids + first_id)
        self._add_vertex_sets(reading, _lower_cells(source, 0 if dimension > 1 else -1))
        known = {name for fields in self._fields.values() for name in fields.sets}
        for kind, sets in (("faces", source.cell_sets), ("points", source.point_sets)):
            empty = comm.union(str(name) for name in sets if name not in {*known, _NO_SET})
            self._fields[kind].sets.update(dict.fromkeys(empty, joined([])))

    def attach(self, holding: Holding, stock: Stock) -> dict[str, dict[str, Array]]:
        """Give the stock its points' and cells' data, and return all kinds' sets as ids."""
        cells = holding.piece.topology
        stock["points"].data = self._fields["points"].data
        stock["cells"].data = {
            n: cells.in_block_order(v) for n, v in self._fields["cells"].data.items()
        }
        ids = {"points": stock["points"].ids, "cells": cells.in_given_order(stock["cells"].ids)}
        return {
            kind: {name: (ids | self._side_ids)[kind][rows] for name, rows in fields.sets.items()}
            for kind, fields in self._fields.items()
        }

    def on_sides(self, kind: str) -> tuple[Array, dict[str, Array]]:
        """The side that each boundary cell lies on, and their data. None for points and cells."""
        if kind not in self._side_ids:
            return joined([]), {}
        return self._side_ids[kind], self._fields[kind].data

    def _add_vertex_sets(self, reading: Reading, vertices: Source) -> None:
        """Gmsh keeps a group of points as cells of no dimension."""
        with reading.comm.together():
            points, sets = Cells(vertices).pins, self._fields["points"].sets
        for name, rows in reading.fields(vertices, "vertices").sets.items():
            sets[name] = np.concatenate([sets.get(name, joined([])), points[rows]])


def _of_points(source: Source) -> tuple[int, Fields]:
    count = len(source.points)
    data = {
        str(n): as_rows(v, f"the point data {n!r}", count, "point")
        for n, v in source.point_data.items()
    }
    sets = {
        str(n): as_members(v, f"the point set {n!r}", count) for n, v in source.point_sets.items()
    }
    return count, Fields(data, sets)


def _of_cells(source: Source) -> tuple[int, Fields]:
    sizes = {at: len(source.cells[at][1]) for at in source.chosen}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    data, sets = {}, {}
    for name, blocks in _blockwise(source, source.cell_data, "data") if sizes else ():
        rows = [as_rows(blocks[at], f"the cell data {name!r}", sizes[at], "cell") for at in sizes]
        if len({values.shape[1:] for values in rows}) > 1:
            raise InputError(f"the cell data {name!r} has rows of different shapes")
        data[name] = np.concatenate(rows)
    for name, blocks in _blockwise(source, source.cell_sets, "set"):
        listed = [at for at in sizes if blocks[at] is not None]
        sets[name] = joined(
            [
                as_members(blocks[at], f"the cell set {name!r}", sizes[at]) + starts[at]
                for at in listed
            ]
        )
    # Formats without sets keep a group as a tag, with its name and dimension in the field data.
    dimensions = np.repeat(
        [topology.dimension(source.cells[at][0]) for at in sizes], [*sizes.values()] or 0
    )
    for tags in (data[name] for name in TAGS if name in data):
        for name, entry in source.field_data.items():
            if name not in sets and np.shape(entry) == (2,) and tags.ndim == 1:
                sets[name] = np.flatnonzero((tags == entry[0]) & (dimensions == entry[1]))
    return sum(sizes.values()), Fields(data, sets)


def _blockwise(source: Source, arrays: Mapping[str, Any], noun: str) -> list[tuple[str, Any]]:
    named = [(str(name), rows) for name, rows in arrays.items() if name != _NO_SET]
    for name, blocks in named:
        if len(blocks) != len(source.cells):
            raise InputError(
                f"the cell {noun} {name!r} has {len(blocks)} entries, but needs one for each of "
                f"the {len(source.cells)} blocks of cells"
            )
    return named
