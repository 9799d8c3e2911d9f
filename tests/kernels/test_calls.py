"""Passing arguments to a kernel, and getting its result."""

import sys
import threading
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

from engpar_mesh.kernels import compiling
from engpar_mesh.kernels.types import F64_2D, U32, Bool
from engpar_mesh.parallel.arrays import Array


class Table(NamedTuple):
    rows: U32
    values: F64_2D
    scale: float


def scale_rows(table: Table, first: int, negate: bool) -> tuple[int, float, bool]:
    total = 0.0
    for row in table.rows[first:]:
        for column in range(table.values.shape[1]):
            table.values[row, column] *= -table.scale if negate else table.scale
            total += table.values[row, column]
    return len(table.rows) - first, total, total < 0


def count_until(started: Bool, stop: U32, places: U32) -> int:
    turns = 0
    while turns < 10**10 and not stop[places[turns & 1]]:
        started[places[turns & 1]] = True
        turns += 1
    return turns


def untyped(values: Array) -> None:
    pass


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """These are no kernels of the package, so they get a cache of their own."""
    with (
        mock.patch.dict("os.environ", NUMBA_CACHE_DIR=str(tmp_path_factory.mktemp("cache"))),
        mock.patch.object(compiling, "KERNELS", []),
    ):
        yield {one: compiling.kernel(one) for one in (scale_rows, count_until, untyped)}


UNALIGNED = np.frombuffer(b"x" + np.uint32([0, 1]).tobytes(), np.uint32, offset=1)


@pytest.mark.parametrize("rows", [np.uint32([0, 2, 1]), np.int32([0, 9, 2])[::2], UNALIGNED])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_kernel_does_what_its_python_does_in_any_layout(compiled, rows, order):
    ours, pythons = (np.arange(6.0).reshape(3, 2).copy(order) for _ in range(2))
    result = compiled[scale_rows](Table(rows, ours, 2), np.int32(1), np.True_)
    assert result == scale_rows(Table(rows, pythons, 2), 1, True)
    assert list(map(type, result)) == [int, float, bool]
    assert ours.tolist() == pythons.tolist()


def test_empty_arrays_are_taken_and_no_reference_is_kept(compiled):
    table = Table(np.empty(0, np.uint32), np.empty((0, 2)), 1.0)
    before = sys.getrefcount(table.rows)
    assert compiled[scale_rows](table, 0, False) == (0, 0.0, False)
    after = sys.getrefcount(table.rows)
    assert after == before


@pytest.mark.parametrize(
    "rows", [np.int64([0]), np.float32([0]), np.zeros(1, ">u4"), np.uint32([[0]]), [0], None]
)
def test_an_array_of_another_type_is_refused_by_name(compiled, rows):
    with pytest.raises(TypeError, match=r"scale_rows: table\.rows must be an array of uint32"):
        compiled[scale_rows](Table(rows, np.ones((1, 1)), 1.0), 0, False)


def test_other_mistakes_in_a_call_are_refused(compiled):
    table = Table(np.uint32([0]), np.ones((1, 1)), 1.0)
    for arguments, cause in [
        ((table, 0), r"expected \(table, first, negate\)"),
        ((None, 0, False), r"expected \(table.rows, "),
        ((table, 0.5, False), "first must be of type int64"),
        ((table, 2**63, False), "first must be of type int64"),
    ]:
        with pytest.raises(TypeError, match=cause):
            compiled[scale_rows](*arguments)


def test_a_kernel_must_declare_its_arrays(compiled):
    with pytest.raises(TypeError, match=r"values of .*untyped must be annotated"):
        compiled[untyped](np.ones(1))


def test_python_runs_while_a_kernel_does(compiled):
    started, stop, turns = np.zeros(1, bool), np.zeros(1, np.uint32), []
    arguments = started, stop, np.zeros(2, np.uint32)
    thread = threading.Thread(target=lambda: turns.append(compiled[count_until](*arguments)))
    thread.start()
    while thread.is_alive() and not started[0]:
        thread.join(0.01)
    stop[0] = 1
    thread.join()
    assert 0 < turns[0] < 10**10
