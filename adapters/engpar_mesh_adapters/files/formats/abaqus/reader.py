"""Abaqus input files. meshio keeps only their last `*Node` block, and stops at a comment."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh_adapters.cells.types import known_dimension
from engpar_mesh_adapters.files.building.merging import concatenated
from engpar_mesh_adapters.files.formats.abaqus.elements import cell_type, read_elements
from engpar_mesh_adapters.files.support.coordinates import cartesian
from engpar_mesh_adapters.files.support.numbering import Numbering
from engpar_mesh_adapters.files.support.numbers import Rows, parse, whole
from engpar_mesh_adapters.files.support.source import BadFile, blame, read_text
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh, in_3d

_GENERATORS = {"NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY"}
_DEEPEST_INCLUDE = 16
_SYSTEMS = ("R", "C", "S")


@dataclass(frozen=True)
class _Card:
    keyword: str
    options: dict[str, str]
    body: bytes

    @property
    def numbers(self) -> bytes:
        return self.body.replace(b",", b" ")


@dataclass
class _Instance:
    """The cards of a part as placed in the assembly, or those outside any part."""

    cards: list[_Card] = field(default_factory=list)
    placement: bytes = b""


def read_abaqus(path: Path) -> LocalMesh:
    """Every instance side by side. Reference points of the assembly are left out."""
    instances = _instances(list(_cards(_included(path))))
    pieces = []
    for name, instance in instances.items():
        if any(card.keyword == "ELEMENT" for card in instance.cards):
            pieces.append(_read_instance(instance, f"{name}." if len(instances) > 1 else ""))
    if len({piece.points.shape[1] for piece in pieces}) > 1:
        pieces = [replace(piece, points=in_3d(piece.points)) for piece in pieces]
    return concatenated(pieces)


def _included(path: Path, depth: int = 0) -> bytes:
    """The text without comments, and with the files that it includes."""
    if depth > _DEEPEST_INCLUDE:
        raise BadFile("the files include each other")

    def include(match: re.Match[bytes]) -> bytes:
        other = path.parent / match[2].decode().replace("\0", "").strip(' \t"').replace("\\", "/")
        with blame(other):
            card = b"" if match[1].upper() == b"INCLUDE" else match[0] + b"\n"
            return b"\n" + card + _included(other, depth + 1)

    text = re.sub(rb"\n[ \t]*\*\*.*", b"", b"\n" + read_text(path))
    pattern = rb"(?i)\n[ \t]*\*[ \t]*(include|node|element)\s*,.*?\binput\s*=([^,\n]*).*"
    return re.sub(pattern, include, text)


def _cards(text: bytes) -> Iterator[_Card]:
    for card in re.split(rb"\n[ \t]*\*", text)[1:]:
        line, _, body = card.partition(b"\n")
        while line.rstrip().endswith(b",") and b"=" in body[: body.find(b"\n")]:
            more, _, body = body.partition(b"\n")
            line += more
        keyword, *options = line.decode().split(",")
        pairs = (option.partition("=") for option in options)
        named = {name.strip().upper(): value.strip(' \t"') for name, _, value in pairs}
        yield _Card("".join(keyword.upper().split()), named, body)


def _instances(cards: list[_Card]) -> dict[str, _Instance]:
    parts: dict[str, _Instance] = {}
    instances: dict[str, _Instance] = {}
    current = outside = _Instance()
    for card in cards:
        name = card.options.get("NAME", "")
        if card.keyword in _GENERATORS or (card.keyword == "SYSTEM" and card.body.strip()):
            raise BadFile(f"*{card.keyword} is not supported; have Abaqus/CAE write the mesh out")
        if card.keyword == "PART":
            current = parts[name.upper()] = _Instance()
        elif card.keyword == "INSTANCE":
            part = parts.get(card.options.get("PART", "").upper())
            if part is None:
                raise BadFile(f"instance {name!r} is of a part that the file does not define")
            current = instances[name] = _Instance(list(part.cards), card.numbers)
        elif card.keyword in ("ENDPART", "ENDINSTANCE"):
            current = outside
        elif "INSTANCE" in card.options:
            for known, instance in instances.items():
                if known.upper() == card.options["INSTANCE"].upper():
                    instance.cards.append(card)
        else:
            current.cards.append(card)
    keywords = [card.keyword for card in cards]
    # CalculiX ignores *Part, so its decks may go on to their steps without closing one.
    is_open = current is not outside and "ENDSTEP" not in keywords
    if is_open or keywords.count("ASSEMBLY") > keywords.count("ENDASSEMBLY"):
        raise BadFile("a *Part, *Instance or *Assembly has no *End; the file is cut off")
    if instances:
        _check_assembly(outside)
        return instances
    has_mesh = any(card.keyword == "ELEMENT" for card in outside.cards)
    return parts | {"model": outside} if has_mesh else parts


def _check_assembly(assembly: _Instance) -> None:
    """Its connectors and masses are left out, but its faces and solids would be missed."""
    for card in assembly.cards:
        name = card.options.get("TYPE", "").upper()
        if card.keyword == "ELEMENT" and (known_dimension(cell_type(name)) or 0) > 1:
            raise BadFile(f"the {name} elements are outside any instance; put them in a part")


def _read_instance(instance: _Instance, prefix: str) -> LocalMesh:
    tables = [_nodes(card) if card.keyword == "NODE" else None for card in instance.cards]
    found = [table for table in tables if table is not None]
    width = max((points.shape[1] for _, points in found), default=3)
    points = joined([in_3d(points)[:, :width] for _, points in found]).reshape(-1, width)
    nodes = Numbering(joined([ids for ids, _ in found]), "node")
    blocks, ids_by_card = [], [joined([]) if table is None else table[0] for table in tables]
    element_ids, n_cells = [], 0
    for at, card in enumerate(instance.cards):
        if card.keyword == "ELEMENT":
            name = card.options.get("TYPE", "").upper()
            ids_by_card[at], more = read_elements(name, card.numbers, nodes, n_cells)
            blocks += more
            element_ids.append(ids_by_card[at])
            n_cells += len(ids_by_card[at])
    elements = Numbering(joined(element_ids), "element")
    cards = list(zip(instance.cards, ids_by_card, strict=True))
    return LocalMesh(
        _placed(points, parse(instance.placement, float, "*Instance")),
        blocks,
        {"abaqus:node_ids": nodes.ids},
        {"abaqus:element_ids": elements.ids},
        _sets(cards, "NODE", "NSET", nodes, prefix),
        _sets(cards, "ELEMENT", "ELSET", elements, prefix),
    )


@np.errstate(all="ignore")  # coordinates that are not finite are refused later
def _nodes(card: _Card) -> tuple[Array, Array]:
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


def _sets(
    cards: list[tuple[_Card, Array]], kind: str, option: str, numbering: Numbering, prefix: str
) -> dict[str, Array]:
    """The node sets or the element sets. Abaqus ignores the case of their names."""
    members: dict[str, list[Array]] = {}
    names: dict[str, str] = {}
    ids = numbering.ids
    for card, defined in cards:
        if card.keyword in (kind, option) and option in card.options:
            name = names.setdefault(card.options[option].upper(), card.options[option])
            listed = [defined] if card.keyword == kind else _set_members(card, ids, members)
            members[name.upper()] = [distinct(joined(members.get(name.upper(), []) + listed))]
    return {prefix + names[key]: numbering.members(listed[0]) for key, listed in members.items()}


def _set_members(card: _Card, ids: Array, known: dict[str, list[Array]]) -> list[Array]:
    where = f"a *{card.keyword} block"
    if "GENERATE" in card.options:
        rows = Rows.of(card.numbers, int, where)
        steps = np.where(rows.lengths > 2, rows.values.take(rows.starts + 2, mode="clip"), 1)
        return [
            ids[(ids >= low) & (ids <= high) & ((ids - low) % max(step, 1) == 0)]
            for (low, high), step in zip(rows.columns(2, f"in {where}, line"), steps, strict=True)
        ]
    name = rb"[^\s,0-9][^,\n]*"
    named = (word.decode().strip(' \t"').upper() for word in re.findall(name, card.body))
    numbers = re.sub(name, b"", card.body).replace(b",", b" ")
    return [parse(numbers, int, where), *(ids for word in named for ids in known.get(word, []))]


@np.errstate(all="ignore")  # coordinates that are not finite are refused later
def _placed(points: Array, placement: Array) -> Array:
    """Translate, then turn about the axis through two points by an angle in degrees."""
    if not len(placement):
        return points
    if len(placement) not in (2, 3, 10) or not np.isfinite(placement).all():
        raise BadFile("*Instance must give a translation, and may then give an axis and an angle")
    moved = in_3d(points) + in_3d(placement[None, :3])
    if len(placement) == 10 and (length := np.linalg.norm(axis := placement[6:9] - placement[3:6])):
        turn = Rotation.from_rotvec(axis / length * placement[9], degrees=True)
        moved = turn.apply(moved - placement[3:6]) + placement[3:6]
    return moved if moved[:, points.shape[1] :].any() else moved[:, : points.shape[1]]
