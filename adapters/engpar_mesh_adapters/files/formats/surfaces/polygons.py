"""Blocks from lists of corners."""

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.support.numbers import windows
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, groups_of

_NAMES = {1: "vertex", 2: "line", 3: "triangle", 4: "quad"}


def polygons(corners: Array, sizes: Array) -> list[Block]:
    """The faces that have so many of the corners each, in turn."""
    if sizes.min(initial=1) < 1:
        raise BadFile(f"face {sizes.argmin() + 1} has no corners")
    starts = sizes.cumsum() - sizes
    return [
        Block(_NAMES.get(size, "polygon"), windows(corners, starts[at], size), at)
        for size, at in groups_of(sizes)
    ]
