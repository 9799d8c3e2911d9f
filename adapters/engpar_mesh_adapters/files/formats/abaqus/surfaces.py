"""Surfaces: sides of elements, nodes, and combinations of other surfaces."""

import re
from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np

from engpar_mesh.parallel.arrays import MAX_LOCAL, Array
from engpar_mesh_adapters.cells import topology
from engpar_mesh_adapters.files.building.sides import (
    BACK,
    FIRST_FACE,
    FRONT,
    free_faces,
    side_keys,
)
from engpar_mesh_adapters.files.formats.abaqus.cards import Card
from engpar_mesh_adapters.files.formats.abaqus.elements import cell_type, is_plane
from engpar_mesh_adapters.files.formats.abaqus.sets import ELSET, NODE_SURFACE, NSET, SURFACE, Scope
from engpar_mesh_adapters.files.support.source import BadFile, as_name
from engpar_mesh_adapters.model.blocks import groups_of, joined
from engpar_mesh_adapters.model.mesh import LocalMesh

_COMBINATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "UNION": np.union1d,
    "INTERSECTION": np.intersect1d,
    "DIFFERENCE": np.setdiff1d,
}
#: These stand for the faces that no other element has, or for those that one has.
_FREE, _INTERIOR = ("", "EDGE"), "INTERIOR"


class Surfaces:
    """Reads the surfaces of a mesh whose elements have these type names, so many of each."""

    def __init__(self, mesh: LocalMesh, types: list[tuple[str, int]]) -> None:
        self._mesh, self._types = mesh, [name for name, _ in types]
        self._ends: Array = np.cumsum([count for _, count in types])

    def read(self, scope: Scope) -> None:
        """Add the scope's surfaces. Analytical, cutting and cropped ones list no members."""
        cards = [card for card, _ in scope.cards if card.keyword == SURFACE]
        for card in sorted(cards, key=lambda card: "COMBINE" in card.options):
            name, kind = card.options.get("NAME"), card.choice("TYPE", "ELEMENT")
            if name is None or "CROP" in card.options:
                continue
            if "COMBINE" in card.options:
                _combine(card, scope)
            elif kind == "NODE":
                listed = [word for words in _lines(card).values() for word in words]
                scope.add(NODE_SURFACE, name, _listed(NSET, listed, card, scope))
            elif kind == "ELEMENT":
                scope.add(SURFACE, name, self._sides_of(card, scope))

    def _sides_of(self, card: Card, scope: Scope) -> Array:
        sides = []
        for label, words in _lines(card).items():
            # A line that names no elements stands for all.
            everything = np.arange(self._mesh.n_cells if "" in words else 0)
            elements: Array = np.r_[
                everything, _listed(ELSET, list(filter(None, words)), card, scope)
            ]
            for at, rows in groups_of(self._ends.searchsorted(elements, "right")):
                sides.append(self._sides(self._types[at], elements[rows], label, card))
        return joined(sides)

    def _sides(self, name: str, elements: Array, label: str, card: Card) -> Array:
        labels = _labels(name)
        if label in labels:
            return side_keys(elements, labels[label])
        if label not in (*_FREE, _INTERIOR):
            raise BadFile(
                f"the surface {card.options['NAME']!r} has the side {label[:20]!r} of {name} "
                f"elements, whose sides are {', '.join(filter(None, labels))}"
            )
        keys, is_free = self._faces
        return np.asarray(
            keys[np.isin(keys // MAX_LOCAL, elements) & (is_free == (label in _FREE))]
        )

    @cached_property
    def _faces(self) -> tuple[Array, Array]:
        return free_faces(self._mesh)


def _labels(name: str) -> dict[str, int]:
    """An element type's sides. CalculiX gives shells and beams numbered sides too."""
    kind = cell_type(name)
    dimension = topology.dimension(kind)
    faces = range(FIRST_FACE, FIRST_FACE + len(topology.faces(kind, 0)))

    def numbered(stem: str, first: int = 1) -> dict[str, int]:
        return {f"{stem}{number}": side for number, side in enumerate(faces, first)}

    if dimension == 3:  # a gasket's faces are named like a shell's
        return numbered("S") | {"SNEG": faces[0], "SPOS": faces[1]}
    own = {"SPOS": FRONT, "SNEG": BACK, "SP": FRONT, "SN": BACK}
    if dimension == 2 and is_plane(name):
        return numbered("S") | numbered("E") | own
    own |= {"": FRONT, "S1": BACK, "S2": FRONT}
    if dimension == 2:
        return own | numbered("E") | numbered("S", 3)
    return own | {"S3": FRONT, "S5": BACK} | (numbered("END") if dimension else {})


def _lines(card: Card) -> dict[str, list[str]]:
    """The first entries of the lines, by their second."""
    entries: dict[str, list[str]] = {}
    for line in filter(str.strip, as_name(card.body).split("\n")):
        first, second, *_ = *re.split(r',(?![^",]*"\s*(?:,|$))', line), ""
        entries.setdefault(second.strip().upper(), []).append(first.strip())
    return entries


def _listed(kind: str, words: list[str], card: Card, scope: Scope) -> Array:
    scope, is_number = scope.of_card(card), re.compile("[0-9]{1,18}").fullmatch
    numbers = np.array([int(word) for word in words if is_number(word)], np.int64)
    named = [scope.named(kind, word, card) for word in words if word and not is_number(word)]
    return joined([scope.numbered(kind, numbers), *named])


def _combine(card: Card, scope: Scope) -> None:
    way = card.choice("COMBINE") or "UNION"
    if way not in _COMBINATIONS:
        raise BadFile(f"*Surface has COMBINE={way}, not one of {', '.join(_COMBINATIONS)}")
    words = list(filter(str.strip, re.split("[,\n]", as_name(card.body))))
    for kind in (SURFACE, NODE_SURFACE):
        found = [scope.find(kind, word) for word in words]
        if any(members is not None for members in found):
            some = [joined([]) if members is None else members for members in found]
            scope.add(kind, card.options["NAME"], reduce(_COMBINATIONS[way], some))
