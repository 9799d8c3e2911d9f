"""Writing a `.pvtu` set: one piece per part, with global ids, owners and ghost layers."""

from collections.abc import Iterable
from dataclasses import replace

import meshio
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import Array, stable_order
from engpar_mesh_adapters.files.formats.vtk.pvtu_output import PvtuOutput
from engpar_mesh_adapters.files.formats.vtk.reader import DUPLICATE, GHOST_TYPE
from engpar_mesh_adapters.files.formats.vtk.writer import Grid, write_pvtu, write_vtu
from engpar_mesh_adapters.files.parts.parted import Parted, with_parts, with_source_positions
from engpar_mesh_adapters.files.support.atomic import atomic_write
from engpar_mesh_adapters.files.support.outputs import MOST_FILES
from engpar_mesh_adapters.files.support.source import (
    PathLike,
    as_path,
)
from engpar_mesh_adapters.model.blocks import groups_of, inverse
from engpar_mesh_adapters.model.encoding import CELL_IDS, POINT_IDS, encoded
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.periodic import Periodic


def split_mesh(
    path: PathLike,
    mesh: meshio.Mesh | LocalMesh,
    parts: ArrayLike,
    *,
    primary: str = "points",
    layers: int = 1,
    cell_types: Iterable[str] | None = None,
) -> None:
    """Write `NAME.pvtu` and its pieces `NAME/NAME_<part>.vtu`, atomically as a set.

    Points and cells get their global ids ("point_ids", "cell_ids"), their owner ("part") and
    "vtkGhostType". A mesh that has ids keeps them. `layers` is the depth of the ghosts, and may
    be 0. Local.
    """
    path, layers = as_path(path), as_integer(layers, "layers")
    parted = Parted.of(mesh, parts, primary, MOST_FILES, cell_types)
    output = PvtuOutput(path, _count(parted))
    with atomic_write(output) as staged:
        whole = _numbered(parted)
        grid = Grid.of(replace(whole, periodic=Periodic()))
        pairs = _pairs_by_part(whole, parted.point_parts)
        points, cells = _holdings(parted, primary, layers)
        staged.with_suffix("").mkdir()
        for part, source in enumerate(output.sources):
            held_points, held_cells = _row(points, part), _row(cells, part)
            piece = grid.piece(held_points, held_cells)
            piece.field_data.update(pairs.get(part, {}))
            piece.point_data[GHOST_TYPE] = ghost_flags(parted.point_parts[held_points], part)
            piece.cell_data[GHOST_TYPE] = ghost_flags(parted.cell_parts[held_cells], part)
            write_vtu(staged.parent / source, piece)
        write_pvtu(staged, piece, output.sources, layers)


def _count(parted: Parted) -> int:
    return int(max(parted.point_parts.max(initial=0), parted.cell_parts.max(initial=0))) + 1


def _numbered(parted: Parted) -> LocalMesh:
    """The mesh with its parts, and with the ids that `from_mesh` gives it."""
    mesh = with_source_positions(with_parts(parted.mesh, parted.point_parts, parted.cell_parts))
    point_ids, cell_ids = mesh.point_ids, mesh.cell_ids
    if point_ids is None:
        point_ids = np.arange(len(mesh.points))
    if cell_ids is None:
        is_boundary = parted.hosts != np.arange(mesh.n_cells)
        cell_ids = inverse(stable_order(is_boundary * 1), mesh.n_cells)
    return replace(
        mesh,
        point_data=_making_way(mesh.point_data, POINT_IDS, point_ids),
        cell_data=_making_way(mesh.cell_data, CELL_IDS, cell_ids),
        point_ids=point_ids,
        cell_ids=cell_ids,
    )


def _making_way(data: dict[str, Array], name: str, ids: Array) -> dict[str, Array]:
    """Plain data that has the name of the ids, and other values, becomes `source_NAME`."""
    if name not in data or np.array_equal(data[name], ids):
        return data
    return data | {f"source_{name}": data[name]}


def _pairs_by_part(mesh: LocalMesh, point_parts: Array) -> dict[int, dict[str, Array]]:
    """Field data with the periodic pairs, by id, whose first point each part owns."""
    assert mesh.point_ids is not None
    periodic = mesh.periodic.among(mesh.point_ids)
    named = periodic.named_by(mesh.point_ids)
    pairs, faces = (
        dict(groups_of(point_parts[rows[:, 0]])) for rows in (periodic.pairs, periodic.faces)
    )
    none = np.empty(0, np.int64)
    return {
        part: encoded(
            LocalMesh(
                mesh.points[:0],
                [],
                periodic=replace(
                    named,
                    pairs=named.pairs[pairs.get(part, none)],
                    faces=named.faces[faces.get(part, none)],
                ),
            )
        ).field_data
        for part in pairs.keys() | faces.keys()
    }


def _marks(rows: Array, columns: Array, shape: tuple[int, int]) -> "csr_array[np.bool_]":
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _holdings(
    parted: Parted, primary: str, layers: int
) -> tuple["csr_array[np.bool_]", "csr_array[np.bool_]"]:
    """Parts by the points that they hold, and parts by their cells."""
    n_parts = _count(parted)
    incidence = parted.mesh.incidence()
    n_cells, n_points = incidence.shape
    own_points = _marks(parted.point_parts, np.arange(n_points), (n_parts, n_points))
    own_cells = cells = _marks(parted.cell_parts, np.arange(n_cells), (n_parts, n_cells))
    hosted = np.flatnonzero(parted.hosts >= 0)
    guests = _marks(parted.hosts[hosted], hosted, (n_cells, n_cells))
    reached = own_points if primary == "points" else cells @ incidence
    for _ in range(layers):
        cells = reached @ incidence.T @ guests + own_cells
        grown = cells @ incidence + own_points
        if grown.nnz == reached.nnz:
            break
        reached = grown
    points = cells @ incidence + own_points
    return points.tocsr().sorted_indices(), cells.tocsr().sorted_indices()


def _row(marks: "csr_array[np.bool_]", row: int) -> Array:
    return marks.indices[marks.indptr[row] : marks.indptr[row + 1]]


def ghost_flags(owners: Array, part: int) -> Array:
    return np.where(owners == part, 0, DUPLICATE).astype(np.uint8)
