"""The numbers of a file's nodes or elements, which may be sparse, and the names of its sets."""

from collections.abc import Container
from functools import cached_property

import numpy as np

from engpar_mesh.parallel.arrays import (
    Array,
    distinct,
    repeated,
    rows_differ,
    run_starts,
    stable_order,
)
from engpar_mesh.parallel.errors import listing
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.files.support.source import BadFile


class Numbering:
    """From a file's numbers to places in the list that defines them."""

    def __init__(self, ids: Array, noun: str) -> None:
        if len(twice := repeated(ids)):
            raise BadFile(f"{noun} {listing(twice)} is defined twice")
        self.ids, self._noun, self._index = ids, noun, IdIndex(ids)

    def places(self, listed: Array, users: str) -> Array:
        """The place of each number in a table, all of which must be defined."""
        places = self._index.find(listed.ravel()).reshape(listed.shape)
        if (places < 0).any():
            undefined = listing(distinct(listed[places < 0]))
            raise BadFile(f"{users} use the undefined {self._noun} {undefined}")
        return places

    def members(self, listed: Array) -> Array:
        """The ascending places of those of the numbers that are defined."""
        places = self._index.find(listed).astype(np.int64)
        return distinct(places[places >= 0])

    def within(self, ranges: Array) -> Array:
        """The defined numbers in some ranges, each a row of its first, its last and its step."""
        ids, is_found = self._ascending, np.zeros(len(self.ids), bool)
        begins, ends = ids.searchsorted(ranges[:, 0]), ids.searchsorted(ranges[:, 1], "right")
        for first, step, begin, end in np.c_[ranges[:, ::2], begins, ends].tolist():
            is_found[begin:end] |= True if step <= 1 else (ids[begin:end] - first) % step == 0
        return np.asarray(ids[is_found])

    @cached_property
    def _ascending(self) -> Array:
        return np.sort(self.ids)


def defined_once(ids: Array, rows: Array) -> Array:
    """The places of all definitions but those that repeat an earlier one exactly."""
    if not len(repeated(ids)):
        return np.arange(len(ids))
    order = stable_order(ids)
    is_new = run_starts(ids[order])
    is_new[1:] |= rows_differ(rows[order[1:]], rows[order[:-1]])
    return np.sort(order[is_new])


def unused_name(name: str, taken: Container[str], kind: str) -> str:
    """A set whose name another kind of set has is NAME:KIND."""
    while name in taken:
        name += f":{kind}"
    return name
