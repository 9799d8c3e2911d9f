"""Legacy `.vtk` files. meshio parses them, but would skip some cells and some data."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
from meshio.vtk import _main, _vtk_42, _vtk_51

from engpar_mesh.parallel.arrays import Array, take_rows
from engpar_mesh_adapters.files.formats.vtk.cells import POLYHEDRON, to_blocks
from engpar_mesh_adapters.files.model.contents import Block, Contents
from engpar_mesh_adapters.files.model.meshes import to_contents
from engpar_mesh_adapters.files.support.numbers import record_bounds
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.via_meshio.patches import swapped

_TABLE = "vtk_to_numpy_dtype_name"
# VTK writes both versions' type names in either, and its "int" has 32 bits in both.
_TYPES = getattr(_vtk_51, _TABLE) | getattr(_vtk_42, _TABLE)
_TYPES |= {"vtkidtype": "int32", "signed_char": "int8"}


def read_legacy(file: BinaryIO) -> Contents:
    """meshio's points and data, with our own cells from its lists."""
    blocks: list[Block] = []
    cell_data: dict[str, Array] = {}

    def take(
        values: Array, ends: Array | None, types: Array, data: dict[str, Array]
    ) -> tuple[list[object], dict[str, object]]:
        blocks.extend(_blocks(values.astype(np.int64), ends, types) if len(types) else [])
        cell_data.update(data)
        return [], {}

    with (
        swapped(_vtk_42, _TABLE, _TYPES),
        swapped(_vtk_51, _TABLE, _TYPES),
        swapped(_vtk_42, "translate_cells", lambda values, *rest: take(values, None, *rest)),
        swapped(_vtk_51, "vtk_cells_from_data", take),
    ):
        return replace(to_contents(_main.read_buffer(file)), blocks=blocks, cell_data=cell_data)


def _blocks(values: Array, ends: Array | None, types: Array) -> list[Block]:
    """Before version 5 there are no offsets, and each cell starts with its length."""
    if ends is None:
        bounds = record_bounds(values, len(types), 1)
        if bounds[-1] != len(values):
            raise BadFile(
                f"CELLS does not hold the {len(types)} cells of CELL_TYPES; it is cut off"
            )
        values, ends = np.delete(values, bounds[:-1]), np.cumsum(np.diff(bounds) - 1)
    if len(ends) != len(types):
        raise BadFile(f"CELLS has {len(ends)} cells and CELL_TYPES {len(types)}; it is cut off")
    arrays = {"types": types, "offsets": ends.astype(np.int64), "connectivity": values}
    if POLYHEDRON in types:  # these list their faces in place of their points
        offsets, rows = np.r_[0, arrays["offsets"]], np.flatnonzero(types == POLYHEDRON)
        arrays["faces"] = take_rows(offsets, values, rows)[1]
        arrays["faceoffsets"] = np.cumsum(np.diff(offsets) * (types == POLYHEDRON))
    return to_blocks(arrays)
