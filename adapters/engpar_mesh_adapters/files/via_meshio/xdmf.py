"""XDMF through meshio, whose mixed topologies misread vertices and lack second-order cells."""

from pathlib import Path

import meshio
import numpy as np
from meshio.xdmf import main
from meshio.xdmf.common import xdmf_idx_to_meshio_type

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.cells.types import node_count
from engpar_mesh_adapters.files.support.numbers import repeats, windows
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.via_meshio.patches import swapped

#: Types whose code is followed by their number of points.
_COUNTED = {1: "vertex", 2: "line", 3: "polygon"}


def read_xdmf(path: Path) -> meshio.Mesh:
    """meshio's result, with our decoding of a mixed topology."""
    with swapped(main, "translate_mixed_cells", _mixed_cells):
        return main.read(str(path))


def _mixed_cells(data: Array) -> list[meshio.CellBlock]:
    values = np.ravel(data).astype(np.int64)
    blocks, at = [], 0
    while at < len(values):
        code = int(values[at])
        name = _COUNTED.get(code) or xdmf_idx_to_meshio_type.get(code)
        if name is None:
            raise BadFile(f"XDMF cell type {code} is not supported; save the mesh as .vtu")
        lead = 1 + (code in _COUNTED)
        width = int(values[at + 1]) if code in _COUNTED else node_count(name) or 0
        if not 0 < width <= len(values) - at - lead:
            raise BadFile("the mixed topology ends in the middle of a cell")
        count = repeats(values[at:], lead + width, lead, len(values))
        starts = at + lead + (lead + width) * np.arange(count)
        blocks.append(meshio.CellBlock(name, windows(values, starts, width)))
        at += count * (lead + width)
    return blocks
