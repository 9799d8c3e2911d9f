"""A zone as a mesh, with its boundary conditions, regions and families as named sets."""

from dataclasses import replace
from functools import partial

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct, is_increasing
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.files.building.slices import cells_at, highest_cells
from engpar_mesh_adapters.files.formats.cgns.stored import checked_name
from engpar_mesh_adapters.files.formats.cgns.tree import Node
from engpar_mesh_adapters.files.formats.cgns.zone import Zone
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh, Role
from engpar_mesh_adapters.model.sets import unions

_FAMILIES = ("FamilyName_t", "AdditionalFamilyName_t")
_REGION_NAMES = {"BCRegionName": "ZoneBC_t", "GridConnectivityRegionName": "ZoneGridConnectivity_t"}
#: The set of the faces that are walls, while a file is read. No name in a file has a zero.
WALLS = "\0walls"


def zone_mesh(zone: Zone, is_named: bool) -> LocalMesh:
    """The zone's cells, and those of its faces that are in a set.

    If it `is_named`, its cells are a set under its own name.
    """
    point_sets, sets, walls = _patch_sets(zone)
    sets = zone.implied_sets(_all_members(sets)) | sets
    faces = zone.faces(_all_members(sets))
    blocks = zone.blocks + faces
    ids = joined([block.positions for block in blocks])
    if ids.max(initial=-1) < len(ids):
        ids = np.arange(len(ids))
    else:
        ids = ids if is_increasing(ids) else np.sort(ids, kind="stable")
        places = partial(_places, IdIndex(ids))
        blocks = [replace(block, positions=places(block.positions)) for block in blocks]
        sets, walls = {name: places(members) for name, members in sets.items()}, places(walls)
    is_cell = highest_cells(zone.ranks, LocalMesh(zone.points, blocks))
    for name in _family_names(zone.node) + [zone.node.name] * is_named:
        cells = np.flatnonzero(is_cell)
        sets[name] = distinct(np.r_[sets[name], cells]) if name in sets else cells
    point_sets, sets = (
        {checked_name(name): one[name] for name in one} for one in (point_sets, sets)
    )
    roles = np.where(is_cell, np.int8(Role.CELL), np.int8(Role.SIDE))
    mesh = LocalMesh(zone.points, blocks, point_sets=point_sets, cell_sets=sets, roles=roles)
    mesh.cell_sets[WALLS] = walls
    return mesh if zone.ranks.are_sorted(ids) else cells_at(zone.ranks, mesh, zone.positions(ids))


def _places(index: IdIndex, ids: Array) -> Array:
    return index.find(ids).astype(np.int64)


def _all_members(sets: dict[str, Array]) -> Array:
    members = joined(list(sets.values()))
    return members if is_increasing(members) else distinct(members)


def _patch_sets(zone: Zone) -> tuple[dict[str, Array], dict[str, Array], Array]:
    """By name: points, and the ids of elements. Then the ids of the elements that are walls."""
    owners = [one for held in zone.node.labelled("ZoneBC_t") for one in held.labelled("BC_t")]
    points, elements = dict[str, list[Array]](), dict[str, list[Array]]()
    walls = []
    for owner in owners + zone.node.labelled("ZoneSubRegion_t"):
        if (patch := zone.patch(_extent_of(owner))) is None:
            continue
        ids = zone.elements_in(patch)
        sets, members = elements, ids
        if members is None:
            sets, members = points, zone.slab.members(patch.indices(zone.shape) @ zone.strides)
        if ids is not None and owner.label == "BC_t" and _is_wall(owner):
            walls.append(ids)
        # Gmsh names a patch and its family after an entity, such as S_7, and that after its groups.
        is_entity = owner.text_of("FamilyName_t") == owner.name
        for name in _family_names(owner) + ([] if is_entity else [owner.name]):
            sets.setdefault(name, []).append(members)
    return unions(points), unions(elements), distinct(joined(walls))


def _extent_of(owner: Node) -> Node:
    """A subregion may cover what a boundary condition or a connection does."""
    for key, label in _REGION_NAMES.items():
        if key in owner.children and owner.parent is not None:
            name = owner[key].text()
            for held in owner.parent.labelled(label):
                if name in held.children:
                    return held[name]
            raise BadFile(f"{owner} covers {name!r}, which its zone lacks")
    return owner


def _is_wall(condition: Node) -> bool:
    *_, base, _ = condition.lineage()
    family = base.children.get(condition.text_of("FamilyName_t"))
    kinds = condition.text(), "" if family is None else family.text_of("FamilyBC_t")
    return any(kind.startswith("BCWall") for kind in kinds)


def _family_names(owner: Node) -> list[str]:
    """The families that a node belongs to, and those that they belong to."""
    *_, base, _ = owner.lineage()
    names = []
    for name in filter(None, (child.text() for child in owner.labelled(*_FAMILIES))):
        family = base.children.get(name)
        is_family = family is not None and family.label == "Family_t"
        wider = [one.text() for one in family.labelled(*_FAMILIES)] if family and is_family else []
        names += wider if wider and name == owner.name else [name, *wider]
    return list(filter(None, names))
