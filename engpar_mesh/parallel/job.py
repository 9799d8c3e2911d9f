"""The job that `mpiexec` started: whether MPI sees all of it, and ending it when one rank fails."""

import os
import sys
from functools import cache
from types import TracebackType

from engpar_mesh.parallel.errors import InputError

# What MPICH and Intel MPI, Open MPI, and MVAPICH tell the processes that they start.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK")


def is_launched() -> bool:
    """Whether an MPI launcher started this process."""
    return any(name in os.environ for name in _SIZE_VARIABLES + _RANK_VARIABLES)


def launched_ranks() -> int:
    """How many ranks the launcher says that it started, or 1."""
    # Slurm's comes last: under an `mpiexec` it counts that launcher's daemons.
    sizes = (os.environ.get(name, "") for name in (*_SIZE_VARIABLES, "SLURM_STEP_NUM_TASKS"))
    return int(next(filter(str.isdecimal, sizes), 1))


def check_world(size: int) -> None:
    """Refuse a world of one rank where the launcher started more: each would do the whole job."""
    if size == 1 and (started := launched_ranks()) > 1:
        raise InputError(
            f"the launcher started {started} ranks, but mpi4py loaded an MPI library that sees "
            "one; use that library's mpiexec, or uninstall the `mpich` package"
        )


@cache
def abort_on_uncaught_exception() -> None:
    """From now on a traceback ends the job, as it does under `python -m mpi4py`.

    Otherwise the rank would wait in `MPI_Finalize` for others, which wait for it in a call.
    """
    from mpi4py.run import set_abort_status

    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        set_abort_status(error if isinstance(error, KeyboardInterrupt) else 1)
        show(kind, error, trace)

    sys.excepthook = hook
