"""A zone as a mesh, with its boundary conditions, regions and families as named sets."""

from dataclasses import replace

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh_adapters.files.formats.cgns.tree import Node
from engpar_mesh_adapters.files.formats.cgns.zone import Zone
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh

_FAMILIES = ("FamilyName_t", "AdditionalFamilyName_t")


def zone_mesh(zone: Zone) -> LocalMesh:
    """The zone's cells, and those of its faces that are in a set."""
    point_sets, sets = _patch_sets(zone)
    sets = zone.implied_sets(_all_members(sets)) | sets
    faces = zone.faces(_all_members(sets))
    blocks = zone.blocks + faces
    ids = joined([block.positions for block in blocks])
    if ids.max(initial=-1) >= len(ids):
        ids = np.sort(ids, kind="stable")
        blocks = [replace(block, positions=ids.searchsorted(block.positions)) for block in blocks]
        sets = {name: ids.searchsorted(members) for name, members in sets.items()}
    mesh = LocalMesh(zone.points, blocks, point_sets=point_sets, cell_sets=sets)
    for name in _family_names(zone.node):
        cells = np.flatnonzero(mesh.highest_cells())
        sets[name] = distinct(np.r_[sets[name], cells]) if name in sets else cells
    return zone.with_data(mesh)


def _all_members(sets: dict[str, Array]) -> Array:
    return distinct(joined(list(sets.values())))


def _patch_sets(zone: Zone) -> tuple[dict[str, Array], dict[str, Array]]:
    """By name: points, and the ids of elements."""
    owners = [one for held in zone.node.labelled("ZoneBC_t") for one in held.labelled("BC_t")]
    points, elements = dict[str, list[Array]](), dict[str, list[Array]]()
    for owner in owners + zone.node.labelled("ZoneSubRegion_t"):
        if (patch := zone.patch(owner)) is None:
            continue
        ids = zone.elements_in(patch)
        sets, members = (points, zone.points_in(patch)) if ids is None else (elements, ids)
        # Gmsh names a patch and its family after an entity, such as S_7, and that after its groups.
        is_entity = owner.text_of("FamilyName_t") == owner.name
        for name in _family_names(owner) + ([] if is_entity else [owner.name]):
            sets.setdefault(name, []).append(members)
    return _united(points), _united(elements)


def _united(sets: dict[str, list[Array]]) -> dict[str, Array]:
    return {name: distinct(joined(members)) for name, members in sets.items()}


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
