"""A CGNS file as one mesh: its zones side by side, then joined by their connections."""

from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.building.merging import concatenated, merge_points, with_periodic
from engpar_mesh_adapters.files.building.sides import with_baffles
from engpar_mesh_adapters.files.formats.cgns.connections import connections
from engpar_mesh_adapters.files.formats.cgns.groups import zone_mesh
from engpar_mesh_adapters.files.formats.cgns.solutions import solution_series, solutions_at
from engpar_mesh_adapters.files.formats.cgns.structured import StructuredZone
from engpar_mesh_adapters.files.formats.cgns.tree import Node, open_tree
from engpar_mesh_adapters.files.formats.cgns.unstructured import UnstructuredZone
from engpar_mesh_adapters.files.formats.cgns.zone import Zone
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.support.steps import step_index
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.checks import BadMesh, check
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.periodic import linked_groups

_ZONE = "cgns:zone"


def read_cgns(path: Path, zone: int | None = None, step: int = -1) -> LocalMesh:
    """All zones, or the one with this number, from 1."""
    with open_tree(path) as root:
        if "Base" in root.children and not root["Base"].label:
            step_index(step, 0)
            return _read_meshios(root["Base"]["Zone1"])
        nodes, version = dict(enumerate(_zone_nodes(root), 1)), _version(root)
        if zone is not None and zone not in nodes:
            raise BadFile(f"there is no zone {zone}; the zones are numbered from 1 to {len(nodes)}")
        numbers = list(nodes) if zone is None else [zone]
        zones = [_zone(nodes[number], version) for number in numbers]
        series = [solution_series(one.node) for one in zones]
        step = step_index(step, max((len(one) for some in series for one in some), default=0))
        pieces, walls, n_cells = [], [], 0
        for number, one, solutions in zip(numbers, zones, series, strict=True):
            piece, own_walls = zone_mesh(one, is_named=len(nodes) > 1)
            piece = _checked(one.with_data(piece, solutions_at(solutions, step)), one)
            if len(nodes) > 1:
                piece.cell_data[_ZONE] = np.full(piece.n_cells, number, np.int32)
            pieces.append(piece)
            walls.append(own_walls + n_cells)
            n_cells += piece.n_cells
        # Coordinates near the largest real overflow as they are compared, and then match nothing.
        with np.errstate(all="ignore"):
            return with_baffles(_joined(concatenated(pieces), zones), joined(walls))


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


def _zone(node: Node, version: float) -> Zone:
    kind, sizes = node.text_of("ZoneType_t", "Structured"), node.integers()
    if kind == "Structured" and len(sizes) in (3, 6, 9):
        return StructuredZone(node, sizes.reshape(3, -1))
    if kind == "Unstructured" and len(sizes) == 3:
        return UnstructuredZone(node, sizes.reshape(3, 1), version)
    raise BadFile(f"{node} is of type {kind!r} with {len(sizes)} sizes, which no standard zone is")


def _checked(mesh: LocalMesh, zone: Zone) -> LocalMesh:
    try:
        return check(mesh)
    except BadMesh as error:
        raise BadFile(f"in {zone.node}, {error}") from error


def _joined(whole: LocalMesh, zones: list[Zone]) -> LocalMesh:
    starts = dict(zip(zones, np.cumsum([0, *(len(zone.points) for zone in zones)]), strict=False))
    same, periodic, maps = list[Array](), list[Array](), list[Array]()
    for one in connections(zones):
        ends = one.points + starts[one.zone], one.donor_points + starts[one.donor]
        (periodic if one.is_periodic else same).append(np.column_stack(ends))
        # Both sides state a map, and each may round it in its own way.
        maps += [new for new in one.maps if not any(np.allclose(new, old, 0, 1e-6) for old in maps)]
    ids = np.arange(len(whole.points))
    if same:
        members, _, labels = linked_groups(joined(same))
        ids[members] = members[np.unique(labels, return_index=True)[1]][labels]
        whole = merge_points(whole, ids)
    if not periodic:
        return whole
    # Both sides list a pair, and half a turn has no direction that would make the two rows equal.
    pairs = ids[joined(periodic)]
    pairs = pairs[np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)[1]]
    return with_periodic(whole, np.unique(ids), pairs, np.reshape(maps, (-1, 3, 4)))


def _read_meshios(zone: Node) -> LocalMesh:
    """meshio writes tetrahedra under the standard's names, but without its labels and sizes."""
    x = zone["GridCoordinates"]["CoordinateX"].numbers()
    y, z = (zone["GridCoordinates"]["Coordinate" + axis].numbers(len(x)) for axis in "YZ")
    count = int(zone["GridElements"]["ElementRange"].integers(2)[1])
    nodes = zone["GridElements"]["ElementConnectivity"].integers(4 * count).reshape(-1, 4) - 1
    return LocalMesh(np.column_stack([x, y, z]), [Block("tetra", nodes, np.arange(count))])
