"""The `mesh` argument in its several forms, and the data arrays that it names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from engpar_mesh.parallel.arguments import as_array, as_coordinates
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.model.conversion import to_meshio
from engpar_mesh_adapters.model.mesh import LocalMesh


@dataclass(frozen=True)
class Source:
    """A mesh as the caller gave it."""

    points: Array = field(default_factory=lambda: np.empty((0, 0)))
    cells: list[tuple[str, Any]] = field(default_factory=list)
    point_data: Mapping[str, Any] = field(default_factory=dict)
    cell_data: Mapping[str, Any] = field(default_factory=dict)
    field_data: Mapping[str, Any] = field(default_factory=dict)
    point_sets: Mapping[str, Any] = field(default_factory=dict)
    cell_sets: Mapping[str, Any] = field(default_factory=dict)
    #: Which of `cells` are the mesh's cells, as opposed to its boundary.
    chosen: tuple[int, ...] = ()
    #: The number that the connectivity gives the first point.
    index_base: int = 0

    @staticmethod
    def of(mesh: Any, index_base: int = 0) -> "Source":
        """From None, a `meshio.Mesh` or a `(points, cells)` pair."""
        if mesh is None:
            return Source()
        if isinstance(mesh, Source):
            return mesh
        if isinstance(mesh, LocalMesh):
            mesh = to_meshio(mesh, as_lists=False)
        if hasattr(mesh, "points") and hasattr(mesh, "cells"):
            points, cells = mesh.points, mesh.cells
        elif isinstance(mesh, tuple | list) and len(mesh) == 2:
            points, cells = mesh
        else:
            raise InputError(
                "mesh must be a meshio.Mesh, a path, a (points, cells) pair or None, not a "
                f"{type(mesh).__name__}"
            )
        return Source(
            as_coordinates(points, "points"),
            _named_blocks(cells),
            getattr(mesh, "point_data", {}),
            getattr(mesh, "cell_data", {}),
            getattr(mesh, "field_data", {}),
            getattr(mesh, "point_sets", {}),
            getattr(mesh, "cell_sets", {}),
            index_base=index_base,
        )

    @property
    def cell_types(self) -> list[str]:
        """The types of all blocks that have cells."""
        return [name for name, data in self.cells if len(data)]

    def choose(self, cell_types: Iterable[str]) -> "Source":
        """The same mesh, with the blocks of these types as its cells."""
        wanted = set(cell_types)
        chosen = [i for i, (name, data) in enumerate(self.cells) if name in wanted and len(data)]
        return replace(self, chosen=tuple(chosen))

    def per_point(self, values: object, argument: str) -> object:
        """The point data of that name, or else the values themselves."""
        if not isinstance(values, str):
            return values
        return _column(as_array(self._named(self.point_data, values, argument, "point"), argument))

    def per_cell(self, values: Any, argument: str) -> object:
        """The same for cells. Data given block by block, as meshio has it, is filtered to match."""
        if not isinstance(values, str) and not self._is_blockwise(values):
            return values
        if isinstance(values, str) and self.chosen:
            values = self._named(self.cell_data, values, argument, "cell")
        blocks = [_column(as_array(values[block], argument)) for block in self.chosen]
        return np.concatenate(blocks) if blocks else []

    def _is_blockwise(self, values: object) -> bool:
        return (
            isinstance(values, list)
            and 0 < len(values) == len(self.cells)
            and all(isinstance(block, np.ndarray) and block.ndim for block in values)
            and [len(block) for block in values] == [len(data) for _, data in self.cells]
        )

    def _named(self, data: Mapping[str, Any], name: str, argument: str, noun: str) -> Any:
        if name not in data:
            raise InputError(
                f"{argument}: the mesh has no {noun} data {name!r}; it has the point data "
                f"{list(self.point_data)} and the cell data {list(self.cell_data)}"
            )
        return data[name]


def _named_blocks(cells: Any) -> list[tuple[str, Any]]:
    try:
        entries: Any = cells.items() if isinstance(cells, Mapping) else cells
        pairs = [(one.type, one.data) if hasattr(one, "type") else one for one in entries]
        blocks = [(name, data, len(data)) for name, data in pairs]
    except (TypeError, ValueError) as error:
        raise InputError(
            'cells must be a dict or a list of pairs, such as [("triangle", connectivity)]'
        ) from error
    for name, _, count in blocks:
        if count:
            topology.shape(name)
    return [(str(name), data) for name, data, _ in blocks]


def _column(data: Array) -> Array:
    """Files often store a scalar as one column, and whole numbers as floats."""
    data = data[:, 0] if data.shape[1:] == (1,) else data
    if data.dtype.kind == "f" and (np.abs(data) < 2**53).all() and (data == np.rint(data)).all():
        return data.astype(np.int64)
    return data
