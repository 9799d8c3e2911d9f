"""Sets of nodes, elements, sides, edges and faces; and assemblies, which are sets of those."""

from functools import partial

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array, distinct
from engpar_mesh_adapters.files.building.sides import side_keys, with_side_sets
from engpar_mesh_adapters.files.formats.exodus.blocks import (
    ElementBlock,
    at_positions,
    polyhedral_blocks,
    side_blocks,
)
from engpar_mesh_adapters.files.formats.exodus.data import BLOCK, BLOCK_ID
from engpar_mesh_adapters.files.formats.exodus.netcdf import Database
from engpar_mesh_adapters.files.support.numbering import unused_name
from engpar_mesh_adapters.model.blocks import Block, groups_of, joined
from engpar_mesh_adapters.model.mesh import LocalMesh

#: For each kind of entity: the stem of its arrays, of its ids and names, and of Ioss's name for one
#: that has none; and the library's code for the kind.
_KINDS = {
    "block": ("connect", "eb", 1),
    "nodelist": ("node_ns", "ns", 2),
    "surface": ("elem_ss", "ss", 3),
    "edgeblock": ("ebconn", "ed", 6),
    "edgelist": ("edge_es", "es", 7),
    "faceblock": ("fbconn", "fa", 8),
    "facelist": ("face_fs", "fs", 9),
    "elementlist": ("elem_els", "els", 10),
}
_NODE_SET, _ASSEMBLY = 2, 16


class Sets:
    """Adds a file's sets to the mesh of its elements, under names that differ."""

    def __init__(self, file: Database, mesh: LocalMesh, blocks: list[ElementBlock]) -> None:
        self._file, self._mesh, self._blocks, self._n_elements = file, mesh, blocks, mesh.n_cells
        #: The name of each set, by the code of its kind and its id.
        self._names: dict[tuple[int, int], str] = {}

    def added(self, with_sides: bool) -> LocalMesh:
        self._add_element_and_node_sets()
        if with_sides:
            self._add_side_sets()
            self._add_declared("face")
            self._add_declared("edge")
            for name in (BLOCK, BLOCK_ID):
                self._mesh.cell_data[name][self._n_elements :] = -1
        self._add_assemblies()
        return self._mesh

    def _entities(self, kind: str, numbers: list[int] | None = None) -> dict[int, tuple[str, int]]:
        """By number: a name that no other cell set has, and the id."""
        stem, short, code = _KINDS[kind]
        numbers = self._file.numbers_after(stem) if numbers is None else numbers
        found = self._file.entities(numbers, f"{short}_prop1", f"{short}_names", kind)
        taken = (
            set()
            if kind == "nodelist"
            else {n for (c, _), n in self._names.items() if c != _NODE_SET}
        )
        for number, (name, its_id) in found.items():
            self._names[code, its_id] = unused_name(name, taken, f"{kind}_{its_id}")
            found[number] = self._names[code, its_id], its_id
        return found

    def _add_element_and_node_sets(self) -> None:
        mesh, start, dimensions = self._mesh, 0, self._mesh.dimensions()
        named = self._entities("block", [block.number for block in self._blocks])
        for block in self._blocks:
            name, its_id = named[block.number]
            mesh.cell_sets[name] = np.arange(start, start := start + block.count)
            mesh.field_data[name] = np.array([its_id, dimensions[start - 1]])
        ids, counts = [its_id for _, its_id in named.values()], [one.count for one in self._blocks]
        mesh.cell_data[BLOCK] = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        mesh.cell_data[BLOCK_ID] = np.repeat(ids, counts)
        for kind, sets, count in (
            ("nodelist", mesh.point_sets, len(mesh.points)),
            ("elementlist", mesh.cell_sets, mesh.n_cells),
        ):
            for number, (name, _) in self._entities(kind).items():
                sets[name] = distinct(self._file.indices(f"{_KINDS[kind][0]}{number}", count, None))

    def _add_side_sets(self) -> None:
        """A shell's face or a beam's flank is no new cell: the set has the element."""
        sets, dimension = {}, max(block.dimension for block in self._mesh.blocks) - 1
        for number, (name, its_id) in self._entities("surface").items():
            elements = self._file.indices(f"elem_ss{number}", self._n_elements, None)
            sides = self._file.indices(f"side_ss{number}", MAX_LOCAL, len(elements))
            sets[name] = side_keys(elements, sides)
            self._mesh.field_data[name] = np.array([its_id, dimension])
        self._mesh = with_side_sets(self._mesh, sets, partial(_sides, self._blocks))

    def _add_declared(self, kind: str) -> None:
        """Blocks and sets of edges or faces. Those of polyhedra count only if a set has them."""
        file, (stem, short, _) = self._file, _KINDS[f"{kind}list"]
        are_sets = not (kind == "face" and polyhedral_blocks(file))
        block_stem = _KINDS[f"{kind}block"][0]
        if not file.numbers_after(block_stem) or not (are_sets or file.numbers_after(stem)):
            return
        blocks, sets, flipped, count = list[Block](), dict[str, Array](), dict[str, Array](), 0
        for number, (name, _) in self._entities(f"{kind}block").items():
            more = side_blocks(file, f"{block_stem}{number}", self._mesh.points)
            positions = np.arange(count, count := count + sum(map(len, more)))
            blocks += at_positions(more, positions)
            sets |= {name: positions} if are_sets else {}
        for number, (name, _) in self._entities(f"{kind}list").items():
            sets[name] = file.indices(f"{stem}{number}", count, None)
            if (key := f"ornt_{short}{number}") in file:
                flipped[name] = sets[name][file.array(key, "iu", len(sets[name])) < 0]
        flipped = {name: members for name, members in flipped.items() if len(members)}
        sides = LocalMesh(self._mesh.points, blocks, cell_sets=sets, flipped=flipped)
        sides = sides.take_cells(distinct(joined(list(sets.values()))))
        self._mesh = self._mesh.with_sides(sides.blocks, sides.cell_sets, sides.flipped)

    def _add_assemblies(self) -> None:
        """Each has all that its members have, and those may be assemblies."""
        file, members = self._file, {}
        for number in file.numbers_after("assembly_entity"):
            key = f"assembly_entity{number}"
            code = file.attribute(key, "_type")
            listed = file.array(key, "iu", None).tolist() if code.isdecimal() else []
            members[_ASSEMBLY, number] = [(int(code), its_id) for its_id in listed]
        mesh = self._mesh
        for assembly in members:
            found, seen = [assembly], {assembly}
            for one in found:
                found += set(members.get(one, ())) - seen
                seen.update(members.get(one, ()))
            name = file.attribute(f"assembly_entity{assembly[1]}", "_name")
            for sets, of_nodes in ((mesh.point_sets, True), (mesh.cell_sets, False)):
                keys = [
                    key for key in found if key in self._names and (key[0] == _NODE_SET) == of_nodes
                ]
                if not keys:
                    continue
                free = unused_name(name or f"assembly_{assembly[1]}", sets, "assembly")
                sets[free] = distinct(joined([sets.get(self._names[k], joined([])) for k in keys]))
                against = [mesh.flipped.get(self._names[key], joined([])) for key in keys]
                if not of_nodes and any(map(len, against)):
                    mesh.flipped[free] = distinct(joined(against))


def _sides(blocks: list[ElementBlock], elements: Array, sides: Array) -> list[Block]:
    starts, found = np.cumsum([0, *(block.count for block in blocks)]), list[Block]()
    for at, places in groups_of(starts.searchsorted(elements, "right") - 1):
        found += at_positions(
            blocks[at].sides(elements[places] - starts[at], sides[places]), places
        )
    return found
