"""The row operations against Python's lists, at sizes that take their quicker ways."""

from bisect import bisect_right

import numpy as np
import pytest

from engpar_mesh.graph.edges import ranks_of_edges
from engpar_mesh.graph.table import EdgeTable
from engpar_mesh.parallel.arrays import distinct_in, holders_of, offsets_of, rows_with, take_rows
from engpar_mesh.parallel.idindex import IdIndex

#: Blocks of cells, where the two of width 4 do not line up; empty rows; and rows of any length.
LENGTHS = {
    "blocks": np.repeat([6, 4, 3, 4], [40_001, 300, 1, 300]),
    "empty": np.repeat([0, 2], 400),
    "mixed": np.random.default_rng(0).integers(5, size=1000),
}


def as_lists(offsets, values):
    return [row.tolist() for row in np.split(values, offsets[1:-1])]


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize("columns", [slice(None), 0, [0]])
def test_take_rows(lengths, columns):
    offsets, rng = offsets_of(lengths), np.random.default_rng(1)
    values = rng.integers(1000, size=(offsets[-1], 2))[:, columns]
    lists = as_lists(offsets, values)
    alike = [np.flatnonzero(lengths == length) for length in set(lengths)]
    for rows in (np.arange(len(lengths)), *map(rng.permutation, alike)):
        assert as_lists(*take_rows(offsets, values, rows)) == [lists[row] for row in rows]


@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
@pytest.mark.parametrize("share", [0.01, 0.3])
def test_rows_with(lengths, share):
    offsets = offsets_of(lengths)
    marks = np.random.default_rng(2).random(offsets[-1]) < share
    expected = [row for row, some in enumerate(as_lists(offsets, marks)) if any(some)]
    assert rows_with(offsets, marks).tolist() == expected


@pytest.mark.parametrize("blocks", [1, 4, 40])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_holders_of(blocks, is_sorted):
    """Some blocks are empty, and the values fill more than one chunk."""
    rng = np.random.default_rng(blocks)
    starts, values = np.sort(rng.integers(60, size=blocks)), rng.integers(-5, 65, size=40_000)
    values = np.sort(values) if is_sorted else values
    listed = starts.tolist()
    expected = [bisect_right(listed, value) - 1 for value in values.tolist()]
    assert holders_of(starts, values).tolist() == expected


def test_ranks_of_edges():
    offsets, rng = offsets_of(LENGTHS["mixed"]), np.random.default_rng(3)
    pins, owners = rng.integers(50, size=offsets[-1]), rng.integers(3, size=50).astype(np.int32)
    lists, rows = as_lists(offsets, owners[pins]), np.arange(0, 1000, 3)
    found = ranks_of_edges(EdgeTable(None, np.arange(1000), offsets, pins, {}), rows, owners.take)
    expected = [(row, rank) for row in rows for rank in sorted(set(lists[row]))]
    assert list(zip(*found, strict=True)) == expected


@pytest.mark.parametrize("step", [1, 10**12])
def test_distinct_ids_and_their_places(step):
    rng = np.random.default_rng(4)
    tables = [rng.integers(-50, 900, size=shape) * step for shape in ((200, 4), (0, 3), (90,))]
    ids = distinct_in(tables)
    assert ids.tolist() == sorted({one for table in tables for one in table.flat})
    assert (ids[IdIndex(ids).find_known(tables[2])] == tables[2]).all()
