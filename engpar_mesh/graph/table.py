"""Edges of one type as plain CSR arrays, before or after they have a place in a graph."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from engpar_mesh.parallel.arrays import (
    Array,
    offsets_of,
    row_of_entries,
    rows_differ,
    rows_with,
    take,
    take_rows,
)
from engpar_mesh.parallel.exchange import Exchange


@dataclass(frozen=True)
class EdgeTable:
    """`columns` has a row per edge: "weights", and maybe "kinds", "corners" and "coords".

    A kind is an index into `kind_names`. All ranks have the same columns and names.
    """

    name: str | None
    ids: Array
    offsets: Array
    pins: Array
    columns: dict[str, Array]
    kind_names: tuple[str, ...] = ()

    def select(self, rows: Array) -> EdgeTable:
        """A table of these rows."""
        offsets, pins = take_rows(self.offsets, self.pins, rows)
        columns = {name: take(column, rows) for name, column in self.columns.items()}
        return replace(self, ids=take(self.ids, rows), offsets=offsets, pins=pins, columns=columns)

    def between(self, begin: int, end: int) -> EdgeTable:
        """A table of consecutive rows, which shares their memory."""
        first, last = self.offsets[[begin, end]]
        return replace(
            self,
            ids=self.ids[begin:end],
            offsets=self.offsets[begin : end + 1] - first,
            pins=self.pins[first:last],
            columns={name: column[begin:end] for name, column in self.columns.items()},
        )

    def renumbered(self, new_pins: Array) -> EdgeTable:
        """The table with `new_pins[pin]` for each pin."""
        return replace(self, pins=take(new_pins, self.pins))


def concatenate(tables: list[EdgeTable]) -> EdgeTable:
    """The tables' rows, end to end."""
    first, *others = [table for table in tables if len(table.ids)] or tables[:1]
    if not others:
        return first
    return replace(
        first,
        ids=np.concatenate([table.ids for table in tables]),
        offsets=offsets_of(np.concatenate([np.diff(table.offsets) for table in tables])),
        pins=np.concatenate([table.pins for table in tables]),
        columns={
            name: np.concatenate([table.columns[name] for table in tables])
            for name in first.columns
        },
    )


def forward_edges(plan: Exchange, table: EdgeTable) -> EdgeTable:
    """The edges that arrive by a plan. Their pins mean the same on all ranks."""
    offsets, pins = plan.forward_ragged(table.offsets, table.pins)
    columns = {name: plan.forward(column) for name, column in table.columns.items()}
    return replace(table, ids=plan.forward(table.ids), offsets=offsets, pins=pins, columns=columns)


def select_across(tables: list[EdgeTable], selections: list[Array]) -> list[EdgeTable]:
    """A table for each selection among the rows of all the tables, end to end.

    The list is emptied, so that each array is freed as soon as it has been copied.
    """
    name, kind_names = tables[0].name, tables[0].kind_names
    ids, pins = [table.ids for table in tables], [table.pins for table in tables]
    columns = {key: [table.columns[key] for table in tables] for key in tables[0].columns}
    offsets = offsets_of(np.concatenate([np.diff(table.offsets) for table in tables]))
    tables.clear()

    def selected(arrays: list[Array]) -> list[Array]:
        joined = _drain(arrays)
        return [take(joined, rows) for rows in selections]

    new_ids, new_columns = selected(ids), {key: selected(arrays) for key, arrays in columns.items()}
    all_pins = _drain(pins)
    return [
        EdgeTable(
            name,
            new_ids[i],
            *take_rows(offsets, all_pins, rows),
            {key: arrays[i] for key, arrays in new_columns.items()},
            kind_names,
        )
        for i, rows in enumerate(selections)
    ]


def _drain(arrays: list[Array]) -> Array:
    joined = np.concatenate(arrays)
    arrays.clear()
    return joined


def first_difference(first: EdgeTable, second: EdgeTable) -> tuple[str, Array] | None:
    """What differs between two listings of the same edges, and in which rows.

    The pins are global ids, and their order within an edge does not matter.
    """
    rows = np.flatnonzero(np.diff(first.offsets) != np.diff(second.offsets))
    if not len(rows):
        rows = rows_with(first.offsets, first.pins != second.pins)
        offsets, ours = _sorted_pins(first, rows)
        rows = rows[rows_with(offsets, ours != _sorted_pins(second, rows)[1])]
    if len(rows):
        return "pins", rows
    for name, column in first.columns.items():
        rows = np.flatnonzero(rows_differ(column, second.columns[name]))
        if len(rows):
            return {"kinds": "cell types"}.get(name, name), rows
    return None


def _sorted_pins(table: EdgeTable, rows: Array) -> tuple[Array, Array]:
    offsets, pins = take_rows(table.offsets, table.pins, rows)
    return offsets, pins[np.lexsort((pins, row_of_entries(offsets)))]
