"""Abaqus input files. meshio keeps only their last `*Node` block, and stops at a comment."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.cells.types import known_dimension
from engpar_mesh_adapters.files.building.merging import concatenated
from engpar_mesh_adapters.files.building.motions import rotation
from engpar_mesh_adapters.files.building.sides import with_side_sets
from engpar_mesh_adapters.files.formats.abaqus.cards import Card, Instance, read_instances
from engpar_mesh_adapters.files.formats.abaqus.elements import cell_type, read_elements
from engpar_mesh_adapters.files.formats.abaqus.sets import (
    ELSET,
    NODE_SURFACE,
    NSET,
    SURFACE,
    Scope,
    read_sets,
)
from engpar_mesh_adapters.files.formats.abaqus.surfaces import Surfaces
from engpar_mesh_adapters.files.support.coordinates import cartesian
from engpar_mesh_adapters.files.support.numbering import Numbering, defined_once, unused_name
from engpar_mesh_adapters.files.support.numbers import Rows, parse, whole
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh, Role, in_3d

_SYSTEMS = ("R", "C", "S")


def read_abaqus(path: Path) -> LocalMesh:
    """Every instance side by side. Reference points of the assembly are left out."""
    instances, outside = read_instances(path)
    pieces, scopes, n_points, n_cells = [], dict[str, Scope](), 0, 0
    for name, instance in instances.items():
        if instance.named("ELEMENT"):
            piece, scopes[name] = _read_instance(instance, n_points, n_cells)
            pieces.append(piece)
            n_points, n_cells = n_points + len(piece.points), n_cells + piece.n_cells
        else:
            scopes[name] = Scope({}, _only_left_out(instance))
    assembly = _assembly(outside, scopes)
    if len({piece.points.shape[1] for piece in pieces}) > 1:
        pieces = [replace(piece, points=in_3d(piece.points)) for piece in pieces]
    mesh = concatenated(pieces)
    types = [
        (card.choice("TYPE"), len(defined))
        for scope in scopes.values()
        for card, defined in scope.cards
        if card.keyword == "ELEMENT" and defined is not None
    ]
    surfaces = Surfaces(mesh, types)
    for scope in (*scopes.values(), assembly) if n_cells else ():
        read_sets(scope, mesh)
        surfaces.read(scope)
    return _with_sets(mesh, scopes, assembly)


def _only_left_out(instance: Instance) -> list[tuple[Card, Array | None]]:
    """The cards of a scope whose nodes and elements are not in the mesh."""
    return [(card, joined([])) for card in instance.cards]


def _assembly(outside: Instance, scopes: dict[str, Scope]) -> Scope:
    """Its connectors and masses are left out, but its faces and solids would be missed."""
    for card in outside.named("ELEMENT"):
        if (known_dimension(cell_type(name := card.choice("TYPE"))) or 0) > 1:
            raise BadFile(f"the {name} elements are outside any instance; put them in a part")
    own = {
        kind: re.findall(
            rb"(?m)^[ \t]*(\d{1,18})", b"\n".join(c.body for c in outside.named(maker))
        )
        for kind, maker in ((NSET, "NODE"), (ELSET, "ELEMENT"))
    }
    return Scope(
        # CalculiX has one numbering for all, so it needs no instance's name.
        next(iter(scopes.values())).numbers if len(scopes) == 1 else {},
        _only_left_out(outside),
        {name.upper(): scope for name, scope in scopes.items()},
        {kind: np.array(list(map(int, numbers)), np.int64) for kind, numbers in own.items()},
    )


def _with_sets(mesh: LocalMesh, scopes: dict[str, Scope], assembly: Scope) -> LocalMesh:
    """An instance's set is INSTANCE.SET, unless it is the only instance and the name is free."""
    sets: dict[str, dict[str, Array]] = {NSET: {}, ELSET: {}, SURFACE: {}}
    taken = {key for _, key in assembly.sets}
    for owner, scope in (*scopes.items(), ("", assembly)):
        for (kind, key), (name, members) in scope.sets.items():
            if scope is not assembly and (len(scopes) > 1 or key in taken):
                name = f"{owner}.{name}"
            of_nodes = kind in (NSET, NODE_SURFACE)
            others = sets[NSET] if of_nodes else sets[ELSET].keys() | sets[SURFACE].keys()
            sets[NSET if of_nodes else kind][unused_name(name, others, "surface")] = members
    return with_side_sets(
        replace(mesh, point_sets=sets[NSET], cell_sets=sets[ELSET]), sets[SURFACE]
    )


def _read_instance(
    instance: Instance, first_point: int, first_cell: int
) -> tuple[LocalMesh, Scope]:
    tables = {at: _nodes(card) for at, card in enumerate(instance.cards) if card.keyword == "NODE"}
    width = max((points.shape[1] for _, points in tables.values()), default=3)
    points = joined([in_3d(points)[:, :width] for _, points in tables.values()]).reshape(-1, width)
    defined = {at: ids for at, (ids, _) in tables.items()}
    kept = defined_once(ids := joined(list(defined.values())), points)
    nodes, points = Numbering(ids[kept], "node"), points[kept]
    blocks, element_ids, n_cells = [], [], 0
    for at, card in enumerate(instance.cards):
        if card.keyword == "ELEMENT":
            defined[at], more = read_elements(card.choice("TYPE"), card.numbers, nodes, n_cells)
            blocks += more
            element_ids.append(defined[at])
            n_cells += len(defined[at])
    elements = Numbering(joined(element_ids), "element")
    mesh = LocalMesh(
        _placed(points, parse(instance.placement, float, "*Instance")),
        blocks,
        {"abaqus:node_ids": nodes.ids},
        {"abaqus:element_ids": elements.ids},
        roles=np.full(n_cells, Role.CELL, np.int8),
    )
    numbers = {NSET: (nodes, first_point), ELSET: (elements, first_cell)}
    return mesh, Scope(numbers, [(card, defined.get(at)) for at, card in enumerate(instance.cards)])


@np.errstate(all="ignore")  # coordinates that are not finite are refused later
def _nodes(card: Card) -> tuple[Array, Array]:
    """A coordinate that is left blank or left out is 0. A normal may follow the coordinates."""
    text = re.sub(rb",[ \t]*+(?=,[ \t,]*+[^\s,])", b",0", card.body).replace(b",", b" ")
    rows = Rows.of(text.upper().replace(b"D", b"E"), float, "a *Node block")
    table = rows.padded(min(max(int(rows.lengths.max(initial=0)), 2), 4))
    ids, system = whole(table[:, 0], "node numbers"), card.options.get("SYSTEM", "R").upper()
    if system not in _SYSTEMS:
        raise BadFile(f"*Node has SYSTEM={system}, not one of {', '.join(_SYSTEMS)}")
    if system == "R":
        return ids, table[:, 1:]
    given = in_3d(table[:, 1:])
    if system == "S":  # the second angle rises from the plane
        given = np.column_stack([*given[:, :1].T, 90 - given[:, 2], given[:, 1]])
    return ids, cartesian(given, system)[:, : max(table.shape[1] - 1, 2)]


@np.errstate(all="ignore")  # coordinates that are not finite are refused later
def _placed(points: Array, placement: Array) -> Array:
    """Translate, then turn about the axis through two points by an angle in degrees."""
    if not len(placement):
        return points
    if len(placement) not in (2, 3, 10) or not np.isfinite(placement).all():
        raise BadFile("*Instance must give a translation, and may then give an axis and an angle")
    moved = in_3d(points) + in_3d(placement[None, :3])
    if len(placement) == 10 and (length := np.linalg.norm(axis := placement[6:9] - placement[3:6])):
        turn = rotation(axis / length * np.radians(placement[9]))
        moved = (moved - placement[3:6]) @ turn.T + placement[3:6]
    return moved if moved[:, points.shape[1] :].any() else moved[:, : points.shape[1]]
