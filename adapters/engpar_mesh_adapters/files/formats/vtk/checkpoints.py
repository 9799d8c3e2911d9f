"""Joining what a checkpoint keeps apart: each piece's faces and edges, and its ragged data."""

from collections import Counter
from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import listing
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.files.support.numbers import whole
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.encoding import POINT_IDS, RAGGED_PREFIX
from engpar_mesh_adapters.model.mesh import LocalMesh


def with_sides(piece: LocalMesh, sides: LocalMesh) -> LocalMesh:
    """The piece's cells and then these, on its points. Where one lacks an array, it has zeros."""
    blocks, first, count = [], piece.n_cells, piece.n_cells + sides.n_cells
    if sides.blocks:
        ids = _point_ids(sides)
        rows = IdIndex(_point_ids(piece)).find(ids)
        if (rows < 0).any():
            raise BadFile(
                f"the piece that it belongs to has no point {listing(ids[rows < 0])}; the files "
                "come from different checkpoints"
            )
        blocks = [
            replace(block, nodes=rows[block.nodes], positions=block.positions + first)
            for block in sides.blocks
        ]
    data = {}
    for name, sample in (sides.cell_data | piece.cell_data).items():
        data[name] = np.zeros((count, *sample.shape[1:]), sample.dtype)
        for mesh, span in ((piece, slice(first)), (sides, slice(first, None))):
            if name in mesh.cell_data:
                if mesh.cell_data[name].shape[1:] != sample.shape[1:]:
                    raise BadFile(f"its array {name!r} has another shape than the cells' has")
                data[name][span] = mesh.cell_data[name]
    fields = sides.field_data | piece.field_data
    return replace(piece, blocks=piece.blocks + blocks, cell_data=data, field_data=fields)


def _point_ids(piece: LocalMesh) -> Array:
    if len(piece.points) and np.ndim(piece.point_data.get(POINT_IDS, 0)) != 1:
        raise BadFile(f"a piece lacks the global ids {POINT_IDS!r}")
    return whole(piece.point_data.get(POINT_IDS, joined([])), f"the global ids {POINT_IDS!r}")


def join_ragged_values(pieces: list[LocalMesh]) -> dict[str, Array]:
    """The values of each ragged array, piece after piece. The pieces' starts move to suit."""
    tables: dict[str, list[Array]] = {}
    lengths: Counter[str] = Counter()
    for piece in pieces:
        for name, values in piece.field_data.items():
            if name.startswith(RAGGED_PREFIX):
                for data in (piece.point_data, piece.cell_data):
                    if name in data and data[name].shape[1:] == (2,):
                        data[name] = data[name] + [0, lengths[name]]
                tables.setdefault(name, []).append(values)
                lengths[name] += len(values)
    for name, some in tables.items():
        if len({values.shape[1:] for values in some}) > 1:
            raise BadFile(f"the pieces differ in the shape of the field data {name!r}")
    return {name: joined(some) for name, some in tables.items()}
