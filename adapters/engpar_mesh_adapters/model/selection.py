"""The arguments that choose among a mesh's entities, and labels from one kind for the other."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.model.blocks import (
    Block,
    per_cell,
)

#: The label of a point that no cell has.
NOBODY = np.iinfo(np.int32).max


def as_primary(primary: object) -> Literal["points", "cells"]:
    if primary not in ("points", "cells"):
        raise InputError(f'primary must be "points" or "cells", not {primary!r}')
    return "points" if primary == "points" else "cells"


def as_names(names: object, argument: str) -> list[str]:
    """One name or several."""
    if isinstance(names, str):
        return [names]
    if not isinstance(names, Iterable):
        raise InputError(f"{argument} must be a name or a list of names, not {names!r}")
    return [str(name) for name in names]


def lowest_incident(blocks: list[Block], labels: Array, n_points: int, kind: str) -> Array:
    """For the "cells", the lowest label among each one's points; for the "points", among each
    one's cells, or `NOBODY`."""
    if kind == "cells":
        return per_cell(blocks, [labels[block.nodes].min(axis=1) for block in blocks], np.int32)
    lowest = np.full(n_points, NOBODY, np.int32)
    for block in blocks:
        repeated = np.repeat(labels[block.positions].astype(np.int32), block.width)
        np.minimum.at(lowest, block.nodes.ravel(), repeated)
    return lowest
