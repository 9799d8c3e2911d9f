"""A CGNS file as one mesh: its zones side by side, then joined by their connections."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.files.building.merging import (
    end_to_end,
)
from engpar_mesh_adapters.files.building.sides import with_baffles
from engpar_mesh_adapters.files.building.slices import cells_at, checked, only_points, points_at
from engpar_mesh_adapters.files.formats.cgns.adf import SIGNATURE
from engpar_mesh_adapters.files.formats.cgns.connections import connections
from engpar_mesh_adapters.files.formats.cgns.groups import WALLS, zone_mesh
from engpar_mesh_adapters.files.formats.cgns.solutions import solution_series, solutions_at
from engpar_mesh_adapters.files.formats.cgns.structured import StructuredZone
from engpar_mesh_adapters.files.formats.cgns.tree import Node, open_tree
from engpar_mesh_adapters.files.formats.cgns.unstructured import UnstructuredZone
from engpar_mesh_adapters.files.formats.cgns.zone import Zone
from engpar_mesh_adapters.files.support.ranks import ALONE, Ranks
from engpar_mesh_adapters.files.support.source import BadFile, read_head
from engpar_mesh_adapters.files.support.steps import step_index
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.checks import BadMesh
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.periodic import Periodic, linked_groups

_ZONE = "cgns:zone"


def is_unstructured_hdf5(path: Path) -> bool:
    if read_head(path)[4:].startswith(SIGNATURE):
        return False
    with open_tree(path) as root:
        return _is_meshios(root) or all(_kind(zone) == "Unstructured" for zone in _zone_nodes(root))


def read_cgns(
    path: Path, zone: int | None = None, step: int = -1, ranks: Ranks = ALONE
) -> LocalMesh:
    """All zones, or the one with this number, from 1. Several ranks need `is_unstructured_hdf5`."""
    with open_tree(path) as root:
        if _is_meshios(root):
            step_index(step, 0)
            return _read_meshios(root["Base"]["Zone1"], ranks)
        nodes, version = dict(enumerate(_zone_nodes(root), 1)), _version(root)
        if zone is not None and zone not in nodes:
            raise BadFile(f"there is no zone {zone}; the zones are numbered from 1 to {len(nodes)}")
        numbers = list(nodes) if zone is None else [zone]
        zones = [_zone(nodes[number], version, ranks) for number in numbers]
        series = [solution_series(one.node) for one in zones]
        step = step_index(step, max((len(one) for some in series for one in some), default=0))
        pieces = []
        for number, one, solutions in zip(numbers, zones, series, strict=True):
            piece = zone_mesh(one, is_named=len(nodes) > 1)
            piece = _checked(one.with_data(piece, solutions_at(solutions, step)), one)
            if len(nodes) > 1:
                piece.cell_data[_ZONE] = np.full(piece.n_cells, number, np.int32)
            pieces.append(piece)
        # Coordinates near the largest real overflow as they are compared, and then match nothing.
        with np.errstate(all="ignore"):
            mesh = _joined(ranks, pieces, zones)
        return with_baffles(mesh, mesh.cell_sets.pop(WALLS), ranks)


def _is_meshios(root: Node) -> bool:
    return "Base" in root.children and not root["Base"].label


def _kind(zone: Node) -> str:
    return zone.text_of("ZoneType_t", "Structured")


def _version(root: Node) -> float:
    stated = [node.numbers(1)[0] for node in root.labelled("CGNSLibraryVersion_t")]
    return round(float(stated[0]), 2) if stated and 1 <= stated[0] < 100 else 4.0


def _zone_nodes(root: Node) -> list[Node]:
    """Of the bases with the highest dimension; in each by name, as the CGNS library counts them."""
    bases = [base for base in root.labelled("CGNSBase_t") if base.labelled("Zone_t")]
    if not bases:
        raise BadFile("it has no CGNS base with a zone")
    dimensions = [base.integers(2)[0] for base in bases]
    return [
        zone
        for base, dimension in zip(bases, dimensions, strict=True)
        if dimension == max(dimensions)
        for zone in sorted(base.labelled("Zone_t"), key=lambda zone: zone.name)
    ]


def _zone(node: Node, version: float, ranks: Ranks) -> Zone:
    kind, sizes = _kind(node), node.integers()
    if kind == "Structured" and len(sizes) in (3, 6, 9):
        return StructuredZone(node, sizes.reshape(3, -1))
    if kind == "Unstructured" and len(sizes) == 3:
        return UnstructuredZone(node, sizes.reshape(3, 1), version, ranks)
    raise BadFile(f"{node} is of type {kind!r} with {len(sizes)} sizes, which no standard zone is")


def _checked(mesh: LocalMesh, zone: Zone) -> LocalMesh:
    try:
        return checked(zone.ranks, mesh)
    except BadMesh as error:
        raise BadFile(f"in {zone.node}, {error}") from error


def _as_one_mesh(ranks: Ranks, pieces: list[LocalMesh], starts: dict[Zone, int]) -> LocalMesh:
    """The zones' slices as slices of one mesh, in which the zones share nothing."""
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.points.shape[1] for piece in pieces}) > 1:
        raise BadFile("the zones differ in their number of coordinates")
    with_cells = [piece for piece in pieces if ranks.any(piece.n_cells)]
    mesh = end_to_end(pieces, np.array(list(starts.values())), with_cells)
    mesh = points_at(ranks, mesh, joined([z.slab.positions() + at for z, at in starts.items()]))
    zones = np.repeat(np.arange(len(pieces)), [piece.n_cells for piece in pieces])
    return cells_at(ranks, mesh, ranks.grouped_places(zones, len(pieces)))


def _joined(ranks: Ranks, pieces: list[LocalMesh], zones: list[Zone]) -> LocalMesh:
    starts = dict(zip(zones, np.cumsum([0, *(zone.slab.total for zone in zones)]), strict=False))
    mesh = _as_one_mesh(ranks, pieces, starts)
    same, periodic, maps = list[Array](), list[Array](), list[Array]()
    for one in connections(zones):
        ends = one.points + starts[one.zone], one.donor_points + starts[one.donor]
        (periodic if one.is_periodic else same).append(np.column_stack(ends))
        # Both sides state a map, and each may round it in its own way.
        maps += [new for new in one.maps if not any(np.allclose(new, old, 0, 1e-6) for old in maps)]
    pairs = joined(periodic).reshape(-1, 2)
    if same:
        mesh, pairs = _merged(ranks, mesh, joined(same), pairs)
    if not periodic:
        return mesh
    # Both sides list a pair, and half a turn has no direction that would make the two rows equal.
    pairs = pairs[np.sort(np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)[1])]
    pairs = np.unique(pairs, axis=0)[ranks.even(len(pairs)).rows]
    return replace(mesh, periodic=Periodic(pairs, maps=np.reshape(maps, (-1, 3, 4))))


def _merged(ranks: Ranks, mesh: LocalMesh, same: Array, pairs: Array) -> tuple[LocalMesh, Array]:
    """With the first of the points that are the same for them all, in the pairs too."""
    members, _, labels = linked_groups(same)
    firsts, find = members[np.unique(labels, return_index=True)[1]][labels], IdIndex(members).find

    def first_of(points: Array) -> Array:
        at = find(points.ravel()).reshape(points.shape)
        return np.where(at < 0, points, firsts[at])

    slab = ranks.slab(len(mesh.points))
    mesh = replace(
        mesh,
        blocks=[replace(block, nodes=first_of(block.nodes)) for block in mesh.blocks],
        point_sets={n: slab.members(first_of(r + slab.first)) for n, r in mesh.point_sets.items()},
    )
    mesh, new = only_points(ranks, mesh, first_of(slab.positions()) == slab.positions())
    return mesh, slab.fetch(new, first_of(pairs).ravel()).reshape(-1, 2)


def _read_meshios(zone: Node, ranks: Ranks) -> LocalMesh:
    """meshio writes tetrahedra under the standard's names, but without its labels and sizes."""
    axes, elements = (
        [zone["GridCoordinates"]["Coordinate" + x] for x in "XYZ"],
        zone["GridElements"],
    )
    slab, cells = ranks.even(axes[0].size), ranks.even(int(elements["ElementRange"].integers(2)[1]))
    points = np.column_stack([axis.numbers(slab.total, slab.rows) for axis in axes])
    nodes = elements["ElementConnectivity"].table(cells, 4) - 1
    return LocalMesh(points, [Block("tetra", nodes, np.arange(cells.count))])
