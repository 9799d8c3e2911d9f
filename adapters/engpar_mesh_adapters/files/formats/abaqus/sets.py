"""Node sets and element sets, which belong to an instance or to the assembly."""

import re
from dataclasses import dataclass, field

import numpy as np

from engpar_mesh.parallel.arrays import Array, distinct
from engpar_mesh_adapters.files.formats.abaqus.cards import Card
from engpar_mesh_adapters.files.support.numbering import Numbering
from engpar_mesh_adapters.files.support.numbers import Rows, parse
from engpar_mesh_adapters.files.support.source import BadFile, as_name
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh

#: The kinds of set. A surface is made of sides of elements, or of nodes.
NSET, ELSET, SURFACE, NODE_SURFACE = "NSET", "ELSET", "SURFACE", "NODE_SURFACE"
_NAME = rb'"[^"\n]*"[^,\n]*|[^\s,0-9][^,\n]*|[0-9]++[^\s,][^,\n]*'


@dataclass
class Scope:
    """The numbers and names of an instance or the assembly. Members index the whole mesh."""

    #: For NSET and ELSET: the numbers, and the place in the whole mesh of the first.
    numbers: dict[str, tuple[Numbering, int]]
    #: The cards that define sets, with the numbers of any nodes or elements that they define.
    cards: list[tuple[Card, Array | None]]
    #: For the assembly, by name in upper case. Abaqus ignores the case of all names.
    instances: "dict[str, Scope]" = field(default_factory=dict)
    #: For the assembly: the numbers of its own nodes and elements, which are left out.
    left_out: dict[str, Array] = field(default_factory=dict)
    #: By kind and name in upper case: the name as first written, and the members.
    sets: dict[tuple[str, str], tuple[str, Array]] = field(default_factory=dict)

    def add(self, kind: str, name: str, members: Array) -> None:
        first_name, earlier = self.sets.get((kind, name.upper()), (name, members[:0]))
        self.sets[kind, name.upper()] = first_name, distinct(np.r_[earlier, members])

    def numbered(self, kind: str, numbers: Array) -> Array:
        """Numbers that nothing has are skipped, as they are in a range."""
        if kind not in self.numbers:
            return joined([])
        numbering, first = self.numbers[kind]
        own = self.left_out.get(kind, numbers[:0])
        return numbering.members(numbers[~np.isin(numbers, own)] if len(own) else numbers) + first

    def find(self, kind: str, word: str) -> Array | None:
        """A number or a set's name, alone or after `INSTANCE.` or `ASSEMBLY.INSTANCE.`."""
        key = word.replace('"', "").strip().upper()
        if (kind, key) in self.sets:
            return self.sets[kind, key][1]
        if re.fullmatch(r"\+?[0-9]{1,18}", key):
            return self.numbered(kind, np.array([int(key)]))
        for name, instance in self.instances.items():
            if key.startswith(f"{name}."):
                return instance.find(kind, key.removeprefix(f"{name}."))
        if key.count(".") == (2 if self.instances else 1):
            return self.find(kind, key.partition(".")[2])
        # CalculiX has one scope for all, so it needs no instance's name.
        only = list(self.instances.values())
        return only[0].find(kind, key) if len(only) == 1 and "." not in key else None

    def named(self, kind: str, word: str, card: Card) -> Array:
        if (members := self.find(kind, word)) is None:
            raise BadFile(
                f"a *{card.keyword} block lists {word.strip()[:80]!r}, but no {kind} of that name "
                "is defined before it"
            )
        return members

    def of_card(self, card: Card) -> "Scope":
        """The scope of the numbers and names on a card's lines."""
        name = card.options.get("INSTANCE", "").upper()
        if name not in self.instances and name and len(self.instances) > 1:
            raise BadFile(f"a *{card.keyword} block names the undefined instance {name!r}")
        return self.instances.get(name, self)


def read_sets(scope: Scope, mesh: LocalMesh) -> None:
    """Add the scope's element sets, and then its node sets, which may be made from those."""
    for kind, maker in ((ELSET, "ELEMENT"), (NSET, "NODE")):
        for card, defined in scope.cards:
            if card.keyword == maker and kind in card.options and defined is not None:
                scope.add(kind, card.options[kind], scope.numbered(kind, defined))
        for card, _ in scope.cards:
            if card.keyword == kind and kind in card.options:
                scope.add(kind, card.options[kind], _members(card, scope.of_card(card), mesh))


def _members(card: Card, scope: Scope, mesh: LocalMesh) -> Array:
    kind, where = card.keyword, f"a *{card.keyword} block"
    if kind == NSET and ELSET in card.options:
        is_member = np.zeros(mesh.n_cells, bool)
        is_member[scope.named(ELSET, card.options[ELSET], card)] = True
        return joined([block.nodes[is_member[block.positions]].ravel() for block in mesh.blocks])
    if "GENERATE" in card.options:
        rows = Rows.of(card.numbers, int, where)
        steps = np.where(rows.lengths > 2, rows.values.take(rows.starts + 2, mode="clip"), 1)
        ranges = np.c_[rows.columns(2, f"in {where}, line"), steps]
        is_known = kind in scope.numbers
        return scope.numbered(kind, scope.numbers[kind][0].within(ranges) if is_known else steps)
    has_names = card.body.translate(None, b"0123456789, \n")  # far quicker than the search
    parts = re.split(rb"(?<![^\s,])(%b)" % _NAME, card.body) if has_names else [card.body]
    named = [scope.named(kind, as_name(word), card) for word in parts[1::2]]
    numbers = parse(b"".join(parts[::2]).replace(b",", b" "), int, where)
    return joined([scope.numbered(kind, numbers), *named])
