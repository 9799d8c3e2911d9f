"""Efforts and threads."""

import multiprocessing
import threading

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh.kernels.threads import default_threads
from partitioning.cases import grid_graph
from partitioning.test_generated_meshes import graded_simplices
from support.mpi import size_of


def tetrahedra(comm, count):
    points, cells = graded_simplices(count, 3)
    return em.from_mesh((points, [("tetra", cells)]), comm=comm)


@pytest.mark.long_on_ranks
def test_more_effort_gives_less_volume(comm):
    g = tetrahedra(comm, 5000)
    results = [em.partition(g, 12, effort=effort) for effort in ("fast", "default", "strong")]
    assert all(result.met for result in results)
    fast, default, strong = (result.report.volume["cells"] for result in results)
    assert strong < min(default, fast)


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("effort", ["fast", pytest.param("strong", marks=pytest.mark.long)])
def test_labels_do_not_depend_on_the_threads(comm, effort):
    g = tetrahedra(comm, 20_000)  # enough for several blocks, on two ranks too
    first, *others = (em.partition(g, 16, effort=effort, threads=n).parts for n in (1, 2, 5))
    assert all((parts == first).all() for parts in others)


@pytest.mark.ranks(2)
def test_one_of_several_ranks_takes_one_thread(comm, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (size_of(comm), default_threads()) == (2, 1)


def labels(threads):
    return em.partition(grid_graph(None, 100, 100), 7, threads=threads).parts


def test_a_process_that_has_used_threads_can_fork():
    before = labels(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(labels, [2]).get(60), before)


@pytest.mark.parametrize(("value", "count"), [("1", 1), ("7", 7), ("3,2", 3)])
def test_omp_num_threads_sets_the_default(monkeypatch, value, count):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert default_threads() == count


def test_omp_num_threads_of_one_starts_no_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    before, seen = threading.active_count(), set()
    em.partition(
        grid_graph(None, 150, 150), 8, progress=lambda *_: seen.add(threading.active_count())
    )
    assert seen == {before}
