"""What every benchmark needs: the meshes, a timer, the yardstick and a table."""

import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import meshio
import numpy as np
import scipy.sparse

from support.mpi import run_python
from support.paths import ROOT, SHARED

CELL_WEIGHTS = {"triangle": 1, "quad": 2, "tetra": 1, "wedge": 3}
DATA = SHARED / "bench"
CACHE = Path(os.environ.get("ENGPAR_MESH_BENCH_CACHE") or ROOT / ".bench")


def mesh_path(name):
    """The file of "hull", "foils" or "bighull". Gmsh makes the last on first use."""
    if name != "bighull":
        return DATA / f"{name}.vtu"
    path = CACHE / "bighull.vtu"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        partial = CACHE / "partial.vtu"
        subprocess.run([sys.executable, DATA / "make_mesh.py", partial], check=True)
        partial.rename(path)
    return path


@cache
def load(name):
    return meshio.read(mesh_path(name))


def halves():
    """bighull's points in two compact parts."""
    (labels,) = np.load(DATA / "bighull_halves.npz").values()
    return labels.astype(int)


def best_time(work, repeats=5, comm=None):
    """The shortest of several runs, each as long as its slowest rank."""
    times = []
    for _ in range(repeats):
        if comm is not None:
            comm.Barrier()
        start = time.perf_counter()
        work()
        elapsed = time.perf_counter() - start
        times.append(elapsed if comm is None else max(comm.allgather(elapsed)))
    return min(times)


def cell_lists(mesh):
    """The cells' degrees and pins."""
    degrees = np.concatenate([np.full(*block.data.shape) for block in mesh.cells])
    return degrees, np.concatenate([block.data.ravel() for block in mesh.cells])


@cache
def yardstick(name="bighull"):
    """Seconds that scipy takes to transpose the cell-by-point incidence."""
    degrees, pins = cell_lists(load(name))
    offsets = np.r_[0, np.cumsum(degrees)].astype(np.int32)
    incidence = scipy.sparse.csr_array((np.ones(len(pins)), pins.astype(np.int32), offsets))
    return best_time(incidence.tocsc)


def on_ranks(ranks, module, job):
    """Run one of a benchmark module's jobs under mpiexec, and return what it gave on rank 0."""
    run = run_python(ranks, "-m", f"benchmarks.{module}", job, timeout=1800, cwd=ROOT / "tests")
    if run.returncode:
        raise RuntimeError(run.stdout + run.stderr)
    return json.loads(run.stdout.splitlines()[-1])


def serve(*jobs):
    """The other end of `on_ranks`: run the job that the command line names."""
    from mpi4py import MPI

    result = {job.__name__: job for job in jobs}[sys.argv[1]](MPI.COMM_WORLD)
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(result))


def print_table(title, header, rows):
    """Print Markdown, as the manual has it."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
