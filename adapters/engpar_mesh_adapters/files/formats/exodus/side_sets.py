"""Side sets, as boundary cells in named sets."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, distinct
from engpar_mesh_adapters.files.formats.exodus.blocks import ElementBlock, at_positions
from engpar_mesh_adapters.files.formats.exodus.data import BLOCK, BLOCK_ID
from engpar_mesh_adapters.files.formats.exodus.netcdf import Database
from engpar_mesh_adapters.model.blocks import Block, groups_of, joined
from engpar_mesh_adapters.model.mesh import LocalMesh


def with_side_sets(mesh: LocalMesh, file: Database, blocks: list[ElementBlock]) -> LocalMesh:
    """Each side is one cell, after the elements and with its element's data. A shell's face or a
    beam's flank is no new cell: the set has the element."""
    entities = file.entities(file.numbers_after("elem_ss"), "ss_prop1", "ss_names", "surface")
    keys = {number: _keys(file, number, mesh.n_cells) for number in entities}
    all_keys = distinct(joined(list(keys.values())))
    elements, sides = np.divmod(all_keys, MAX_LOCAL)
    starts, found = np.cumsum([0, *(block.count for block in blocks)]), list[Block]()
    for at, places in groups_of(starts.searchsorted(elements, "right") - 1):
        found += at_positions(
            blocks[at].sides(elements[places] - starts[at], sides[places]), places
        )
    # Like sides together, so that they add few blocks.
    found.sort(key=lambda block: (-block.dimension, block.type, block.nodes.shape[1]))
    new = joined([block.positions for block in found])
    positions = elements.copy()
    positions[new] = mesh.n_cells + np.arange(len(new))
    data = {name: np.r_[rows, rows[elements[new]]] for name, rows in mesh.cell_data.items()}
    for name in (BLOCK, BLOCK_ID):
        data[name][mesh.n_cells :] = -1
    sets, tags, dimension = dict(mesh.cell_sets), {}, mesh.dimensions().max() - 1
    for number, (name, its_id) in entities.items():
        name += f":surface_{its_id}" * (name in sets)
        sets[name] = distinct(positions[all_keys.searchsorted(keys[number])])
        tags[name] = np.array([its_id, dimension])
    return replace(
        mesh,
        blocks=mesh.blocks + at_positions(found, positions),
        cell_data=data,
        cell_sets=sets,
        field_data=mesh.field_data | tags,
    )


def _keys(file: Database, number: int, n_elements: int) -> Array:
    """A number for each side of a set, which orders them by element and then by side."""
    elements = file.indices(f"elem_ss{number}", n_elements, None).astype(np.int64)
    return elements * MAX_LOCAL + file.indices(f"side_ss{number}", MAX_LOCAL, len(elements))
