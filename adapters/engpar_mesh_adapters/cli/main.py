"""The entry point: find out whether `mpiexec` started us, run a command, and report errors."""

import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from io import StringIO
from typing import TYPE_CHECKING

from engpar_mesh.parallel.errors import EngparError, InputError
from engpar_mesh_adapters.cli import display
from engpar_mesh_adapters.cli.parser import BAD_INPUT, make_parser

if TYPE_CHECKING:
    from mpi4py import MPI

# What MPICH, Intel MPI, Open MPI, MVAPICH and srun tell the processes that they start.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
_RANK_VARIABLES = ("PMI_RANK", "PMIX_RANK")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `engpar-mesh`, and return its exit code."""
    is_root, world = True, None
    try:
        world = _world()
        is_root = world is None or world.rank == 0
        with nullcontext() if is_root else redirect_stdout(StringIO()):
            options = make_parser().parse_args(arguments)
        from engpar_mesh_adapters.cli import commands  # late, so that --help is quick

        return commands.run(options, world)
    except EngparError as error:
        if is_root:
            display.print_error(str(error).removeprefix("rank 0: "))
        return BAD_INPUT
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; keep the last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception:
        if world is not None and world.size > 1:  # the other ranks may be waiting for this one
            traceback.print_exc()
            world.Abort(1)
        raise


def _world() -> "MPI.Comm | None":
    if not any(name in os.environ for name in _SIZE_VARIABLES + _RANK_VARIABLES):
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(f"started by mpiexec, but mpi4py cannot load MPI: {error}") from error
    started = max(int(os.environ.get(name, 0)) for name in _SIZE_VARIABLES)
    if started > 1 and MPI.COMM_WORLD.size == 1:
        raise InputError(
            f"mpiexec started {started} ranks, but mpi4py loaded another MPI library, which sees "
            "one; use that library's mpiexec, or uninstall the `mpich` package"
        )
    return MPI.COMM_WORLD
