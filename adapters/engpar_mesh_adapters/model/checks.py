"""What makes a `LocalMesh` valid, whether a file or a caller gave it."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.cells.types import known_dimension, node_count
from engpar_mesh_adapters.model.blocks import Block
from engpar_mesh_adapters.model.mesh import LocalMesh


class BadMesh(InputError):
    """The arrays make no mesh. Where they come from a file, `blame` names it."""


def check(mesh: LocalMesh, first_point: int = 0, n_points: int | None = None) -> LocalMesh:
    """The mesh, if a file can hold it. In a slice, its points start there among so many."""
    points = mesh.points
    if points.ndim != 2 or points.shape[1] > 3 or points.dtype.kind not in "iuf":
        raise BadMesh(f"the points have shape {points.shape}, not up to 3 coordinates each")
    if not np.isfinite(points).all():
        wrong = np.flatnonzero(~np.isfinite(points).all(axis=1)) + first_point
        raise BadMesh(f"the coordinates of point {listing(wrong)} (from 0) are not finite")
    if n_points is None and mesh.extent != "slice":
        n_points = len(points)
    for block in filter(len, mesh.blocks):
        check_block(block, n_points)
    check_data(mesh)
    check_periodic(mesh, n_points)
    return mesh


def check_block(block: Block, n_points: int | None, index_base: int | None = None) -> None:
    """`index_base` is the caller's, which has been taken off the nodes already."""
    nodes, name = block.nodes, f"the {block.type} connectivity"
    if known_dimension(block.type) is None:
        raise BadMesh(f"cells of type {block.type!r} are not supported; remesh with another type")
    fixed = node_count(block.type)
    least = fixed or topology.corner_count(block.type) or 3
    if nodes.ndim != 2 or block.width < least or fixed not in (None, block.width):
        raise BadMesh(
            f"{name} has shape {nodes.shape}, but needs a row of {fixed or f'at least {least}'} "
            "nodes per cell"
        )
    if nodes.dtype.kind not in "iu":
        raise BadMesh(f"{name} must hold integers, not {nodes.dtype}")
    if n_points is not None:
        check_indices(nodes, n_points, name, index_base)


def check_indices(indices: Array, count: int, name: str, index_base: int | None = None) -> None:
    """Insist that they are among so many points."""
    # As unsigned numbers the negative ones are large, so one pass finds both faults.
    if indices.size and indices.view(indices.dtype.str.replace("i", "u")).max() >= count:
        low, high = indices.min(), indices.max()
        wrong = distinct(indices[(indices < 0) | (indices >= count)]) + (index_base or 0)
        hint = "; pass index_base=1" if index_base == 0 and low >= 1 and high == count else ""
        raise BadMesh(
            f"{name} is out of range: it names point {listing(wrong)}, but the {count} points "
            f"are numbered from {index_base or 0}{hint}"
        )


def check_data(mesh: LocalMesh) -> None:
    for noun, data, count in (
        ("point", mesh.point_data, len(mesh.points)),
        ("cell", mesh.cell_data, mesh.n_cells),
    ):
        for name, values in data.items():
            if not values.ndim or len(values) != count:
                raise BadMesh(f"the data {name!r} has shape {values.shape}, for {count} {noun}s")


def check_periodic(mesh: LocalMesh, n_points: int | None = None) -> None:
    if not mesh.periodic.by_id:
        count = len(mesh.points) if n_points is None else n_points
        check_indices(mesh.periodic.pairs, count, "periodic_pairs")
        check_indices(mesh.periodic.faces, count, "periodic_faces")
