"""Start programs under `mpiexec`, and write tests that also run with `comm=None`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from engpar_mesh.parallel.waiting import wait

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
#: Enough for an empty rank beside two uneven ones. On other counts, a test is long.
QUICK_RANKS = 3
RANK_COUNTS = [
    pytest.param(count, marks=[] if count == QUICK_RANKS else pytest.mark.long)
    for count in (1, 2, 3, 4)
]


def run_python(ranks, *arguments, **options):
    return run_program(ranks, sys.executable, *arguments, **options)


def run_program(ranks, *arguments, timeout=120, **options):
    """Run it on that many ranks, or without `mpiexec` for None."""
    launcher = [] if ranks is None else [MPIEXEC, "-n", str(ranks)]
    command = [*launcher, *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, **options
    ) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        finally:
            process.terminate()  # unlike a kill, this lets mpiexec stop its ranks
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def rank_of(comm):
    return 0 if comm is None else comm.rank


def size_of(comm):
    return 1 if comm is None else comm.size


def allgather(comm, value):
    if comm is None:
        return [value]
    wait(comm.Ibarrier())  # the library's own wait would take the core from a rank still at work
    return comm.allgather(value)
