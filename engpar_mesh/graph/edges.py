"""A rank's edges of one type, and the mapping of a graph's edge types."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph import fields
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import (
    Array,
    distinct,
    distinct_pairs,
    frozen,
    is_increasing,
    rows_with,
    run_starts,
    scramble,
    stable_order,
    take,
    take_rows,
)
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.idindex import IdIndex

EdgeKey = str | int


class EdgeSet:
    """The edges of one type that this rank holds, as read-only arrays. Reading them is local."""

    def __init__(self, layout: Layout, table: EdgeTable) -> None:
        self._layout, self._table = layout, table
        #: The name given at construction, or None.
        self.name = table.name
        #: Global ids, in the order given.
        self.ids = frozen(table.ids)
        #: Edge `i` has the pins `pins[offsets[i]:offsets[i + 1]]`.
        self.offsets = frozen(table.offsets)
        #: Local vertex indices, in the order given.
        self.pins = frozen(table.pins)
        self._ghosted, self._ghosted_owners, self._ghosted_is_cut = _choose_owners(layout, table)
        elsewhere = np.count_nonzero(self._ghosted_owners != layout.comm.rank)
        #: The number of edges on all ranks, each counted once.
        self.n_global = layout.comm.total(len(self.ids) - elsewhere)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<EdgeSet {self.name!r}: {len(self)} of {self.n_global} edges>"

    @property
    def weights(self) -> Array:
        """A weight per edge."""
        return frozen(self._table.columns["weights"])

    @cached_property
    def degrees(self) -> Array:
        """The number of pins of each edge, on all ranks."""
        return frozen(np.diff(self.offsets))

    @cached_property
    def pin_ids(self) -> Array:
        """The pins as global vertex ids."""
        return frozen(take(self._layout.ids, self.pins))

    @cached_property
    def owners(self) -> Array:
        """One rank per edge, among those that own its pins; the same wherever it is held."""
        owners = np.full(len(self), self._layout.comm.rank, np.int32)
        owners[self._ghosted] = self._ghosted_owners
        return frozen(owners)

    @cached_property
    def is_cut(self) -> Array:
        """Whether each edge has pins on more than one rank."""
        is_cut = np.zeros(len(self), bool)
        is_cut[self._ghosted] = self._ghosted_is_cut
        return frozen(is_cut)

    @cached_property
    def cell_types(self) -> Array | None:
        """meshio's name for the shape of each edge, or None if it is not from a mesh."""
        kinds = self._table.columns.get("kinds")
        return None if kinds is None else frozen(np.array(self._table.kind_names, str)[kinds])

    @property
    def corners(self) -> Array | None:
        """With cells primary, the point ids round each mesh edge or face; otherwise None.

        A row with fewer corners than the widest repeats its last.
        """
        return self._optional("corners")

    @property
    def coords(self) -> Array | None:
        """With cells primary, the position of each edge of the type "points"; otherwise None."""
        return self._optional("coords")

    def _optional(self, name: str) -> Array | None:
        column = self._table.columns.get(name)
        return None if column is None else frozen(column)

    def local_index(self, ids: ArrayLike) -> Array:
        """The positions of global ids in `ids`, or -1 where absent. Local."""
        return fields.local_index(self._index, ids)

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.ids)

    @cached_property
    def _edge_layout(self) -> Layout:
        """Collective on first use. An edge held here and owned elsewhere is a ghost."""
        comm = self._layout.comm
        elsewhere = np.flatnonzero(self._ghosted_owners != comm.rank)
        elsewhere = elsewhere[stable_order(self._ghosted_owners[elsewhere])]
        rows, owners = self._ghosted[elsewhere], self._ghosted_owners[elsewhere]
        return Layout(comm, self.ids, owners, "edge", index=self._index, ghost_rows=rows)

    def _with_weights(self, weights: Array) -> EdgeSet:
        changed = copy.copy(self)
        changed._table = replace(self._table, columns=self._table.columns | {"weights": weights})
        return changed


class _UnknownEdgeTypeError(InputError, KeyError):
    """Also a KeyError, as a mapping's users expect."""

    __str__ = InputError.__str__


class EdgeTypes(Mapping[EdgeKey, EdgeSet]):
    """A graph's edge types by name, or by number where unnamed. A number always works."""

    def __init__(self, sets: list[EdgeSet]) -> None:
        self._sets = {edges.name or number: edges for number, edges in enumerate(sets)}

    def key(self, edge_type: object) -> EdgeKey:
        """The key under which this name or number is listed."""
        if isinstance(edge_type, str) and edge_type in self._sets:
            return edge_type
        if isinstance(edge_type, int | np.integer) and 0 <= edge_type < len(self):
            return list(self._sets)[int(edge_type)]
        raise _UnknownEdgeTypeError(f"there is no edge type {edge_type!r}, only {list(self)}")

    def __getitem__(self, edge_type: EdgeKey) -> EdgeSet:
        return self._sets[self.key(edge_type)]

    def __iter__(self) -> Iterator[EdgeKey]:
        return iter(self._sets)

    def __len__(self) -> int:
        return len(self._sets)

    def __repr__(self) -> str:
        return repr(self._sets)


def ranks_of_edges(
    table: EdgeTable, rows: Array, owners_of: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The distinct pairs of an edge among `rows` and a rank that owns one of its pins."""
    offsets, pins = take_rows(table.offsets, table.pins, rows)
    if not is_increasing(offsets):  # an edge without pins is on no rank
        rows, offsets = rows[np.diff(offsets) > 0], distinct(offsets)
    ranks, firsts = owners_of(pins), offsets[:-1]
    changes = run_starts(ranks)
    changes[firsts] = False
    later = np.flatnonzero(changes).astype(offsets.dtype)
    # Most edges have one rank, so only the others are sorted.
    cut, found = offsets.searchsorted(later, "right") - 1, take(ranks, firsts)
    cut, theirs = distinct_pairs(np.r_[cut, cut], np.r_[found[cut], ranks[later]])
    is_lowest = run_starts(cut)
    found[cut[is_lowest]] = theirs[is_lowest]
    after = cut[~is_lowest] + 1
    return np.insert(rows, after, rows[after - 1]), np.insert(found, after, theirs[~is_lowest])


def _choose_owners(layout: Layout, table: EdgeTable) -> tuple[Array, Array, Array]:
    """The edges with a ghost pin, their owners, and whether they are cut."""
    if not len(layout.ghost_ids):
        return np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, bool)
    ghosted = rows_with(table.offsets, table.pins >= layout.n_owned)
    edges, ranks = ranks_of_edges(table, ghosted, partial(take, layout.owners))
    firsts = np.flatnonzero(run_starts(edges))
    counts = np.diff(firsts, append=len(edges))
    picks = (scramble(table.ids[ghosted]) >> np.uint64(1)).astype(np.int64) % counts
    return ghosted, ranks[firsts + picks], counts > 1
