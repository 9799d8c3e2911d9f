"""Running kernels side by side. Threads last only for one call, so the process can still fork."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

from engpar_mesh.parallel.job import launched_ranks

T = TypeVar("T")
R = TypeVar("R")

#: Fewer rows are not worth a thread, and more in one kernel call would keep an interrupt waiting.
_FEWEST_ROWS, _MOST_ROWS = 4096, 1_000_000


class _Team(threading.local):
    """A worker has no pool of its own, so the work within its work stays in it."""

    size = 1
    pool: ThreadPoolExecutor | None = None
    abandoned: threading.Event | None = None


_team = _Team()


def default_threads() -> int:
    """`OMP_NUM_THREADS`; else the cores that this process may use, or one among several ranks."""
    # A list gives a number for each depth of nesting, and ours is the outermost.
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal() and int(asked):
        return int(asked)
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        is_one_of_several = mpi.COMM_WORLD.Get_size() > 1
    else:
        is_one_of_several = launched_ranks() > 1
    if is_one_of_several:
        return 1
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Let `parallel_map` use so many threads, or by default `default_threads`."""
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


def parallel_map(work: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
    """`work` for each task, in order. The tasks must be independent, and make no MPI call."""
    tasks = list(tasks)
    if _team.pool is None or min(_team.size, len(tasks)) < 2:
        return [work(task) for task in tasks]
    context = copy_context()
    return list(_team.pool.map(lambda task: context.copy().run(work, task), tasks))


def even_runs(count: int, most: int = 64) -> list[tuple[int, int]]:
    """Bounds that share out so many rows among the threads, for work whose result ignores them."""
    n_runs = min(_team.size, count // _FEWEST_ROWS + 1)
    n_runs = min(max(n_runs, count // _MOST_ROWS), most)
    return [(i * count // n_runs, (i + 1) * count // n_runs) for i in range(n_runs)]


def slices(count: int, most: int) -> list[slice]:
    """Even slices of so many things, with at most `most` in each."""
    n_slices = -(-count // most)
    return [slice(i * count // n_slices, (i + 1) * count // n_slices) for i in range(n_slices)]


def stop_if_abandoned() -> None:
    """End a worker's task once the caller has been interrupted, or another task has failed."""
    if _team.abandoned is not None and _team.abandoned.is_set():
        raise CancelledError
