"""Sending vertices to their owners, and edges to every rank that owns one of their pins.

Adapters, migration and overlap all build their graphs this way. Every function is collective.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from engpar_mesh.graph.edges import ranks_of_edges
from engpar_mesh.graph.indices import Indices
from engpar_mesh.graph.layout import Layout
from engpar_mesh.graph.table import EdgeTable, concatenate, first_difference, select_across
from engpar_mesh.parallel.arrays import (
    MAX_LOCAL,
    Array,
    dense_ranks,
    is_increasing,
    offsets_of,
    row_of_entries,
    rows_with,
    run_starts,
    sort_with_order,
    stable_order,
    take,
    take_rows,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import Exchange


class VertexMove:
    """Sends each vertex, or those in a mask, to its owner. They arrive in ascending id order."""

    def __init__(self, comm: Comm, ids: Array, owners: Array, mask: Array | None = None) -> None:
        rows = None if mask is None else np.flatnonzero(mask)
        self._plan = Exchange(comm, owners if rows is None else owners[rows], rows)
        self.ids, self._order = sort_with_order(self._plan.forward(ids))

    def forward(self, values: Array) -> Array:
        """A row per vertex owned afterwards, from a row per vertex before."""
        return take(self._plan.forward(values), self._order)

    def reverse(self, values: Array) -> Array:
        """The way back."""
        return self._plan.reverse(take(values, stable_order(self._order)))

    def forward_ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """`forward` for CSR rows."""
        return take_rows(*self._plan.forward_ragged(offsets, values), self._order)

    def reverse_ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """`reverse` for CSR rows."""
        return self._plan.reverse_ragged(*take_rows(offsets, values, stable_order(self._order)))


def distribute(
    numbering: Indices,
    tables: list[EdgeTable],
    *,
    senders: list[Array] | None = None,
    partial: bool | list[bool] = False,
    complete: bool = False,
) -> tuple[Layout, list[EdgeTable]]:
    """Give each rank the edges that touch its vertices, once each and in ascending id order.

    The pins are as `numbering.provisional` takes them. Ranks may hold copies of an edge, which must
    agree; the lowest rank's is kept. `senders` has a mask per table of the only rows to use.
    With `partial`, each copy has only some of the edge's pins, and they are united; a list says
    so for each table.
    `complete` says that each rank already holds all that it needs. The list is emptied, to free
    each table as soon as it has been used.
    """
    placed: list[EdgeTable] = []
    while tables:
        used = senders[len(placed)] if senders else None
        tables[0] = numbering.provisional(tables[0])
        if partial[len(placed)] if isinstance(partial, list) else partial:
            tables[0], used = _unite(numbering, tables[0])
            placed.append(_place(numbering, tables.pop(0), used))
        elif complete or numbering.comm.size == 1:
            placed.append(_keep_own(numbering, tables.pop(0)))
        else:
            placed.append(_place(numbering, tables.pop(0), used))
    return numbering.settle(placed), placed


def _keep_own(numbering: Indices, table: EdgeTable) -> EdgeTable:
    if numbering.comm.size == 1:
        return table if is_increasing(table.ids) else table.select(stable_order(table.ids))
    rows = rows_with(table.offsets, ~numbering.is_foreign(table.pins))
    return table.select(rows[stable_order(table.ids[rows])])


def _place(numbering: Indices, table: EdgeTable, used: Array | None) -> EdgeTable:
    """The table's pins are provisional indices. Only edges with a pin elsewhere travel."""
    comm = numbering.comm
    stays = np.ones(len(table.ids), bool) if used is None else used.copy()
    travelling = rows_with(table.offsets, numbering.is_foreign(table.pins))
    travelling = travelling[stays[travelling]]
    edges, ranks = ranks_of_edges(table, travelling, numbering.owners_of)
    here = ranks == comm.rank
    stays[travelling] = False
    stays[edges[here]] = True
    arrived, sources = numbering.send(table, edges[~here], ranks[~here])
    from_lower = int(np.sum(sources < comm.rank))
    with comm.together():
        lower, higher = arrived.between(0, from_lower), arrived.between(from_lower, len(sources))
        # The ids of a slice or of a whole mesh ascend from rank to rank, and have no copies.
        if _ascend([lower.ids, table.ids, higher.ids]):
            table = table if stays.all() else table.select(np.flatnonzero(stays))
            return concatenate([lower, table, higher])
        del lower, higher
        selections = _one_of_each(table.ids, stays, arrived.ids, from_lower)
        tables = [table, arrived]
        del table, arrived
        placed, *copies = select_across(tables, selections)
        ours, theirs = (replace(one, pins=numbering.ids_of(one.pins)) for one in copies)
        _refuse_difference(ours, first_difference(ours, theirs))
    return placed


def _ascend(arrays: list[Array]) -> bool:
    """Whether they are increasing when they lie end to end."""
    some = [ids for ids in arrays if len(ids)]
    return all(a[-1] < b[0] for a, b in pairwise(some)) and all(map(is_increasing, some))


def _one_of_each(held: Array, stays: Array, arrived: Array, from_lower: int) -> list[Array]:
    """Rows among the ids held and then those that arrived, the first few from lower ranks.

    Returns the lowest rank's row for each id, ascending; then the two rows of each pair of copies.
    """
    arrivals = len(held) + np.arange(len(arrived))
    rows = np.concatenate(
        [arrivals[:from_lower], np.flatnonzero(stays), arrivals[from_lower:]], dtype=np.int32
    )
    ids = np.concatenate([arrived[:from_lower], held[stays], arrived[from_lower:]])
    order = stable_order(ids)
    rows, is_first = take(rows, order), run_starts(take(ids, order, out=order))
    copies = np.flatnonzero(~is_first)
    return [rows[is_first] if len(copies) else rows, rows[copies - 1], rows[copies]]


def _unite(numbering: Indices, table: EdgeTable) -> tuple[EdgeTable, Array]:
    """Merge an edge's copies on the lowest rank that has one, and mark the rows that count.

    A first copy that is whole is kept as it is. Otherwise the pins are put in ascending id order.
    """
    directory = Directory(numbering.comm, table.ids)
    is_shared = directory.copy_counts > 1
    rows = np.flatnonzero(is_shared)
    arrived, _ = numbering.send(table, rows, directory.lowest_holders[rows])
    _, firsts, merged = np.unique(arrived.ids, return_index=True, return_inverse=True)
    with numbering.comm.together():
        weights = arrived.columns["weights"]
        wrong = np.flatnonzero(weights != weights[firsts[merged]])
        _refuse_difference(arrived, ("weights", wrong) if len(wrong) else None)
    order = _distinct_pins(merged.astype(np.int64), arrived, numbering)
    rows = take(row_of_entries(arrived.offsets), order)
    edges, is_whole = take(merged, rows), np.ones(len(firsts), bool)
    is_whole[edges[rows != take(firsts, edges)]] = False
    first_copies, offsets = (
        arrived.select(firsts),
        offsets_of(np.bincount(edges, minlength=len(firsts))),
    )
    united = replace(first_copies, offsets=offsets, pins=take(arrived.pins, order))
    del arrived, order, rows, edges
    parts = [(first_copies, is_whole), (united, ~is_whole)]
    added = [some.select(np.flatnonzero(mask)) for some, mask in parts]
    return concatenate([table, *added]), np.r_[~is_shared, np.ones(len(firsts), bool)]


def _distinct_pins(edges: Array, copies: EdgeTable, numbering: Indices) -> Array:
    """The first entry for each pin of each edge, by edge and then by id. `edges` is per copy."""
    keys = numbering.ids_of(copies.pins)
    if len(keys) and int(keys.max()) - int(keys.min()) > MAX_LOCAL:
        keys = dense_ranks(keys)[1].astype(np.int64)
    keys -= keys.min() if len(keys) else 0
    keys += np.repeat(edges * (keys.max(initial=0) + 1), np.diff(copies.offsets))
    keys, order = sort_with_order(keys)
    return np.asarray(order[run_starts(keys)])


def _refuse_difference(table: EdgeTable, difference: tuple[str, Array] | None) -> None:
    if difference:
        subject, rows = difference
        raise InputError(
            f"the ranks' copies of {table.name or 'edge'} {listing(table.ids[rows])} disagree on "
            f"their {subject}; give copies the same data, and different ones different ids"
        )
