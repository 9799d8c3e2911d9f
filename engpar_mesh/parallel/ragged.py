"""Rows of unequal length, such as the particles in each cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arguments import as_integer, as_integers, as_rows, common_rows
from engpar_mesh.parallel.arrays import (
    Array,
    offsets_of,
    row_of_entries,
    stable_order,
    take,
    take_rows,
)
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError


class Ragged:
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`. The values may have any trailing shape.

    An integer index gives a view of that row, and any other a `Ragged` of the rows chosen.
    """

    def __init__(self, values: ArrayLike, offsets: ArrayLike) -> None:
        self.values = as_rows(values, "values")
        bounds = as_integers(offsets, "offsets")
        if not len(bounds) or bounds[0] or bounds[-1] != len(self.values):
            raise InputError(
                f"offsets must start at 0 and end at the number of values, {len(self.values)}, "
                "with one entry more than there are rows"
            )
        if len(falls := np.flatnonzero(bounds[1:] < bounds[:-1])):
            raise InputError(f"offsets must never fall, but do after entry {falls[0]}")
        self.offsets = offsets_of(np.diff(bounds))

    @staticmethod
    def grouped(values: ArrayLike, rows: ArrayLike, n_rows: int) -> Ragged:
        """From values in any order, and the row that each belongs to."""
        given, count = as_rows(values, "values"), as_integer(n_rows, "n_rows")
        places = as_integers(rows, "rows", len(given), "value")
        if len(wrong := places[(places < 0) | (places >= count)]):
            raise InputError(f"rows must be from 0 to {count - 1}, but has {wrong[0]}")
        return Ragged(given[stable_order(places)], offsets_of(np.bincount(places, minlength=count)))

    @property
    def counts(self) -> Array:
        """The length of each row."""
        return np.diff(self.offsets)

    @property
    def rows(self) -> Array:
        """The row of each value."""
        return row_of_entries(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, rows: int | np.integer[Any]) -> Array: ...
    @overload
    def __getitem__(self, rows: slice | Array | list[int]) -> Ragged: ...
    def __getitem__(self, rows: Any) -> Array | Ragged:
        if isinstance(rows, int | np.integer):
            return self.values[self.offsets[:-1][rows] : self.offsets[1:][rows]]
        offsets, values = take_rows(self.offsets, self.values, np.arange(len(self))[rows])
        return Ragged(values, offsets)

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("this is a Ragged; its values, counts and offsets are arrays")

    def __repr__(self) -> str:
        return f"<Ragged: {len(self)} rows, {self.values.dtype} values {self.values.shape}>"


#: What has a row for each entity.
Column = Array | Ragged
ColumnT = TypeVar("ColumnT", Array, Ragged, Column)


def rows_at(column: ColumnT, rows: Array) -> ColumnT:
    """The chosen rows, which are in range."""
    return column[rows] if isinstance(column, Ragged) else take(column, rows)


def concatenate(columns: Sequence[ColumnT]) -> ColumnT:
    """The rows of several of one kind."""
    some: Sequence[Any] = columns
    joined: Any
    if isinstance(some[0], Ragged):
        counts = np.concatenate([one.counts for one in some])
        joined = Ragged(np.concatenate([one.values for one in some]), offsets_of(counts))
    else:
        joined = np.concatenate(some)
    return joined  # type: ignore[no-any-return]


def spread(column: ColumnT, rows: Array, count: int) -> ColumnT:
    """So many rows: the column's at the distinct `rows`, and zeros or nothing in the rest."""
    if isinstance(column, Ragged):
        return Ragged.grouped(column.values, np.repeat(rows, column.counts), count)
    whole = np.zeros((count, *column.shape[1:]), column.dtype)
    whole[rows] = column
    return whole


def as_column(values: object, name: str, length: int | None = None, per: str = "") -> Column:
    """`as_rows`, or a `Ragged`. That is checked again, since its arrays may have changed."""
    if not isinstance(values, Ragged):
        return as_rows(values, name, length, per)
    if length not in (None, len(values)):
        raise InputError(f"{name} has {len(values)} rows, but needs one per {per}: {length}")
    try:
        return Ragged(values.values, values.offsets)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def common_column(comm: Comm, column: Column, name: str) -> Column:
    """`common_rows` for either kind. Collective."""
    is_ragged = isinstance(column, Ragged)
    kinds = comm.union([is_ragged] if len(column) else []) or {comm.any(is_ragged): 0}
    if len(kinds) > 1:
        raise InputError(
            f"ranks disagree on {name}: rank {kinds[True]} has a Ragged and rank {kinds[False]} "
            "an array; pass the same on all"
        )
    values = column.values if isinstance(column, Ragged) else column
    values = common_rows(comm, values, name)
    if False in kinds:
        return values
    return Ragged(values, column.offsets if isinstance(column, Ragged) else [0])
