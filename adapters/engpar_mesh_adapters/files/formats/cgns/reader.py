"""A CGNS file as one mesh: its zones side by side, then joined by their connections."""

from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.building.merging import concatenated, merge_points, with_periodic
from engpar_mesh_adapters.files.formats.cgns.connections import connections
from engpar_mesh_adapters.files.formats.cgns.groups import zone_mesh
from engpar_mesh_adapters.files.formats.cgns.structured import StructuredZone
from engpar_mesh_adapters.files.formats.cgns.tree import Node, open_tree
from engpar_mesh_adapters.files.formats.cgns.unstructured import UnstructuredZone
from engpar_mesh_adapters.files.formats.cgns.zone import Zone
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import Block, joined
from engpar_mesh_adapters.model.checks import BadMesh, check
from engpar_mesh_adapters.model.mesh import LocalMesh
from engpar_mesh_adapters.model.periodic import linked_groups

_ZONE = "cgns:zone"


def read_cgns(path: Path, zone: int | None = None) -> LocalMesh:
    """All zones, or the one with this number, from 1."""
    with open_tree(path) as root:
        if "Base" in root.children and not root["Base"].label:
            return _read_meshios(root["Base"]["Zone1"])
        nodes, version = dict(enumerate(_zone_nodes(root), 1)), _version(root)
        if zone is not None and zone not in nodes:
            raise BadFile(f"there is no zone {zone}; the zones are numbered from 1 to {len(nodes)}")
        numbers = list(nodes) if zone is None else [zone]
        zones = [_zone(nodes[number], version) for number in numbers]
        pieces = list(map(_checked_mesh, zones))
        if len(nodes) > 1:
            for number, piece in zip(numbers, pieces, strict=True):
                piece.cell_data[_ZONE] = np.full(piece.n_cells, number, np.int32)
        # Coordinates near the largest real overflow as they are compared, and then match nothing.
        with np.errstate(all="ignore"):
            return _joined(concatenated(pieces), zones)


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


def _checked_mesh(zone: Zone) -> LocalMesh:
    mesh = zone_mesh(zone)
    try:
        return check(mesh)
    except BadMesh as error:
        raise BadFile(f"in {zone.node}, {error}") from error


def _joined(whole: LocalMesh, zones: list[Zone]) -> LocalMesh:
    starts = dict(zip(zones, np.cumsum([0, *(len(zone.points) for zone in zones)]), strict=False))
    same, periodic = list[Array](), list[Array]()
    for one in connections(zones):
        ends = one.points + starts[one.zone], one.donor_points + starts[one.donor]
        (periodic if one.is_periodic else same).append(np.column_stack(ends))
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
    return with_periodic(whole, np.unique(ids), pairs)


def _read_meshios(zone: Node) -> LocalMesh:
    """meshio writes tetrahedra under the standard's names, but without its labels and sizes."""
    x = zone["GridCoordinates"]["CoordinateX"].numbers()
    y, z = (zone["GridCoordinates"]["Coordinate" + axis].numbers(len(x)) for axis in "YZ")
    count = int(zone["GridElements"]["ElementRange"].integers(2)[1])
    nodes = zone["GridElements"]["ElementConnectivity"].integers(4 * count).reshape(-1, 4) - 1
    return LocalMesh(np.column_stack([x, y, z]), [Block("tetra", nodes, np.arange(count))])
