"""Running kernels side by side. Threads last only for one call, so the process can still fork."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

#: Where launchers put the number of ranks: MPICH and its kin, Open MPI, Slurm.
_RANK_COUNTS = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class _Team(threading.local):
    """A worker has no pool of its own, so the work within its work stays in it."""

    size = 1
    pool: ThreadPoolExecutor | None = None
    abandoned: threading.Event | None = None


_team = _Team()


def default_threads() -> int:
    """The cores that this process may use, or one if it is one of several MPI ranks."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        is_one_of_several = mpi.COMM_WORLD.Get_size() > 1
    else:
        is_one_of_several = any(os.environ.get(name, "1") != "1" for name in _RANK_COUNTS)
    if is_one_of_several:
        return 1
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Let `side_by_side` use so many threads, or by default `default_threads`."""
    size, abandoned, before = (
        count or default_threads(),
        threading.Event(),
        (_team.size, _team.pool),
    )
    pool = ThreadPoolExecutor(size, "engpar-mesh", lambda: setattr(_team, "abandoned", abandoned))
    _team.size, _team.pool = size, pool
    try:
        yield
    finally:
        _team.size, _team.pool = before
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def thread_count() -> int:
    """How many tasks `side_by_side` runs at once. No result may depend on it."""
    return _team.size


def side_by_side(work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
    """`work` for each task, in order. The tasks must be independent, and make no MPI call."""
    tasks = list(tasks)
    if _team.pool is None or min(_team.size, len(tasks)) < 2:
        return [work(task) for task in tasks]
    context = copy_context()
    return list(_team.pool.map(lambda task: context.copy().run(work, task), tasks))


def slices(count: int, most: int) -> list[slice]:
    """Even slices of so many things, with at most `most` in each."""
    n_slices = -(-count // most)
    return [slice(i * count // n_slices, (i + 1) * count // n_slices) for i in range(n_slices)]


def stop_if_abandoned() -> None:
    """End a worker's task once the caller has been interrupted, or another task has failed."""
    if _team.abandoned is not None and _team.abandoned.is_set():
        raise CancelledError
