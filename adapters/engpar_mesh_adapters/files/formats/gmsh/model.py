"""What the sections of one MSH file add up to, whatever its version."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import listing
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.cells.meshio_internals import gmsh_to_meshio_order, gmsh_to_meshio_type
from engpar_mesh_adapters.cells.types import node_count
from engpar_mesh_adapters.files.support.ranks import ALONE, Ranks
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.periodic import Periodic
from engpar_mesh_adapters.model.sets import unions

NODE_TAGS = "gmsh:node_tags"
ELEMENT_TAGS = "gmsh:element_tags"
PHYSICAL = "gmsh:physical"
GEOMETRICAL = "gmsh:geometrical"
#: The section that has our extras.
EXTRAS = "EngparMesh"

_MOST_SLOTS_PER_TAG = 8
_ROWS_IN_CACHE = 1 << 13
# meshio leaves these types in Gmsh's order, but takes them to be in VTK's everywhere else.
_WEDGE18 = [0, 1, 2, 3, 4, 5, 6, 9, 7, 12, 14, 13, 8, 10, 11, 15, 17, 16]
_PYRAMID14 = [0, 1, 2, 3, 4, 5, 8, 10, 6, 7, 9, 11, 12, 13]
_ORDERS = {"wedge18": _WEDGE18, "pyramid14": _PYRAMID14}


def element_type(code: int) -> tuple[str, int]:
    """The name and the number of nodes of a Gmsh element type."""
    name = gmsh_to_meshio_type.get(code, "")
    width = node_count(name)
    if width is None:
        raise BadFile(
            f"Gmsh element type {code} is not supported; save the mesh at order 1 or 2, "
            "or with complete elements"
        )
    return name, width


@dataclass
class Model:
    """Filled section by section. The blocks' nodes are still tags.

    It has this rank's cells. Points and pairs are views of the whole file, and are cut at the end.
    """

    ranks: Ranks = ALONE
    node_tags: list[Array] = field(default_factory=list)
    points: list[Array] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    cell_data: dict[str, list[Array]] = field(default_factory=dict)
    n_cells: int = 0
    #: By the dimension and tag of a physical group: its name, and its cells' positions.
    names: dict[tuple[int, int], str] = field(default_factory=dict)
    members: dict[tuple[int, int], list[Array]] = field(default_factory=dict)
    #: The members that a group takes against their winding, by a negative tag.
    flipped: dict[tuple[int, int], list[Array]] = field(default_factory=dict)
    #: Pairs of a copy's tag and its original's; and the 16 numbers of each link's map.
    periodic: list[Array] = field(default_factory=list)
    maps: list[Array] = field(default_factory=list)
    #: The highest partition that the file mentions, from 1.
    n_parts: int = 0
    #: The partitions that have a ghost copy of a cell: the positions, and the partitions.
    ghosts: tuple[Array, Array] = field(default_factory=lambda: (joined([]), joined([])))
    #: The tags of nodes that are in the file only for its ghost cells.
    ghost_nodes: list[Array] = field(default_factory=list)

    def mesh(self) -> LocalMesh:
        """The mesh, with indices in place of tags."""
        tags = np.concatenate([joined([]), *self._own(self.node_tags)])
        find = _node_finder(self.ranks, tags, [block.nodes for block in self.blocks])
        cell_data = {
            name: np.concatenate(views, dtype=np.int64 if name == ELEMENT_TAGS else np.int32)
            for name, views in self.cell_data.items()
        }
        names = self.group_names()
        return LocalMesh(
            np.concatenate([np.empty((0, 3)), *self._own(self.points)]),
            [_indexed(block, find) for block in self.blocks],
            {NODE_TAGS: tags},
            cell_data,
            cell_sets=unions({names[key]: cells for key, cells in self.members.items()}),
            field_data={names[key]: np.array(key[::-1]) for key in self.names},
            flipped=unions({names[key]: cells for key, cells in self.flipped.items()}),
        )

    def _own(self, arrays: list[Array]) -> list[Array]:
        """This rank's rows of each."""
        cuts = self.ranks.even(sum(map(len, arrays))).cut(map(len, arrays))
        return [array[cut] for array, cut in zip(arrays, cuts, strict=True)]

    def pairs(self) -> Periodic:
        """The periodic links, which name points by their tags less 1."""
        pairs = joined(self._own(self.periodic)).astype(np.int64).reshape(-1, 2)
        pairs = np.unique(self.ranks.by_key(pairs[:, 0]).forward(pairs), axis=0)
        maps = np.reshape([values[:12] for values in self.maps if len(values) == 16], (-1, 3, 4))
        if not np.isfinite(maps).all():
            raise BadFile("a map in $Periodic is not finite")
        # Adding 0 turns -0 into 0. Gmsh repeats a surface's map for its curves and points.
        return Periodic(pairs - 1, maps=np.unique(maps + 0.0, axis=0), by_id=True)

    def group_names(self) -> dict[tuple[int, int], str]:
        """The name of each group's set. Groups that share a name are told apart."""
        names = {key: f"physical:{key[0]}:{key[1]}" for key in self.members}
        taken: set[str] = set()
        for key, name in self.names.items():
            names[key] = f"{name}:{key[0]}:{key[1]}" if name in taken else name
            taken.add(name)
        return names


def _node_finder(ranks: Ranks, tags: Array, used: list[Array]) -> Callable[[Array, Array], object]:
    """A function that writes the position of each wanted tag, or -1, into its second argument.

    A rank gives the tags of its own nodes, and will want only those that its cells use.
    """
    points = ranks.slab(len(tags))
    if not ranks.any((tags - 1 != points.positions()).any()):
        return partial(_less_one, points.total)
    if len(twice := ranks.repeated(tags)):
        raise BadFile(f"node {listing(twice)} is listed twice")
    if len(tags) and tags.min() < 0:
        raise BadFile(f"node tag {tags.min()} is negative")
    tags, positions = ranks.located(tags, used)
    if not len(tags) or tags.min() < 1 or tags.max() > _MOST_SLOTS_PER_TAG * len(tags):
        index, found = IdIndex(tags), np.append(positions, -1)
        return lambda wanted, out: np.copyto(out, found[index.find(wanted)])
    # Dense tags allow one pass: both ends of the table answer for what lies beyond them.
    table = np.full(tags.max() + 2, -1, np.int32)
    table[tags] = positions
    return lambda wanted, out: table.take(wanted, out=out, mode="clip")


def _less_one(count: int, wanted: Array, out: Array) -> None:
    """Gmsh itself numbers the nodes from 1 in the order in which it saves them."""
    out[:] = wanted
    out -= 1
    if wanted.min() < 1 or wanted.max() > count:
        out[(wanted < 1) | (wanted > count)] = -1


def _indexed(block: Block, find: Callable[[Array, Array], object]) -> Block:
    tags, width = block.nodes, block.nodes.shape[1]
    nodes, lowest = np.empty(tags.shape, np.int32), 0
    # numpy copies rows out of the file's records far faster as single items.
    records = tags.view(f"V{width * tags.itemsize}")[:, 0]
    for begin in range(0, len(tags), _ROWS_IN_CACHE):
        rows = slice(begin, begin + _ROWS_IN_CACHE)
        find(records[rows].copy().view(tags.dtype), nodes[rows].ravel())
        lowest = min(lowest, nodes[rows].min())
    if lowest < 0:
        missing = listing(np.unique(tags[nodes < 0]))
        raise BadFile(f"{block.type} elements use node {missing}, which $Nodes does not list")
    return replace(block, nodes=in_meshio_order(block.type, nodes))


def in_meshio_order(cell_type: str, nodes: Array) -> Array:
    """Rows of nodes in Gmsh's order, as meshio orders them."""
    if cell_type in _ORDERS:
        return nodes[:, _ORDERS[cell_type]]
    return np.asarray(gmsh_to_meshio_order(cell_type, nodes))
