"""An XDMF grid that tags some of a mesh's cells or sides, as DOLFINx's mesh tags do."""

from dataclasses import replace

import numpy as np

from engpar_mesh_adapters.files.building.merging import equal_rows
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.mesh import LocalMesh


def with_tags(mesh: LocalMesh, tags: LocalMesh) -> LocalMesh:
    """The mesh with the cell data of `tags`, which is 0 elsewhere. New sides are added."""
    places, sides, count = np.empty(tags.n_cells, np.int64), list[Block](), 0
    for block in tags.blocks:
        alike = [one for one in mesh.blocks if (one.type, one.width) == (block.type, block.width)]
        known = joined([one.positions for one in alike])
        corners = np.sort(np.concatenate([one.nodes for one in (*alike, block)]), axis=1)
        firsts = equal_rows(corners)[len(known) :]
        is_new = firsts >= len(known)
        added = count + np.arange(is_new.sum())
        places[block.positions[~is_new]] = known[firsts[~is_new]]
        places[block.positions[is_new]] = mesh.n_cells + added
        sides.append(replace(block[is_new], positions=added))
        count += len(added)
    mesh = replace(mesh.with_sides(list(filter(len, sides)), {}), roles=None)
    data = dict(mesh.cell_data)
    for name, values in tags.cell_data.items():
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if name not in data or data[name].shape[1:] != values.shape[1:]:
            data[name] = np.zeros((mesh.n_cells, *values.shape[1:]), values.dtype)
        data[name] = data[name].astype(np.result_type(data[name], values))
        data[name][places] = values
    return replace(mesh, cell_data=data)
