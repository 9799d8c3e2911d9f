"""One file read in slices: the command's memory, the time to the graph, and a mesh past a cap.

`python -m benchmarks.slices` takes one job instead: `memory`, `timing`, `counts` or `large`.
"""

import json
import resource
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np

from benchmarks.common import CACHE, best_time, load, print_table
from engpar_mesh_adapters.cli.case import fill_defaults, open_case
from engpar_mesh_adapters.cli.parser import make_parser
from support.meshes import hexahedra
from support.mpi import run_python
from support.paths import ROOT
from support.sliced_files import SUFFIXES, write_solids
from support.weak_scaling import count_file_steps, excesses

FOLDER = CACHE / "slices"
#: The large mesh is a cube of so many points a side, with six tetrahedra in each box.
LARGE_SIDE, LARGE_RANKS, CAP = 172, 4, 3 << 30
_TETRAHEDRA = [[0, 1, 2, 6], [0, 2, 3, 6], [0, 3, 7, 6], [0, 7, 4, 6], [0, 4, 5, 6], [0, 5, 1, 6]]


def cube(side):
    points, boxes = hexahedra(side, side, side)
    return points, {"tetra": boxes.astype(np.int32)[:, _TETRAHEDRA].reshape(-1, 4)}


def bighull():
    hull = load("bighull")
    return hull.points, hull.cells_dict


def mesh_file(name, make):
    """Written on first use."""
    path, unfinished = FOLDER / name / name, FOLDER / "partial"
    if not path.exists():
        unfinished.mkdir(parents=True, exist_ok=True)
        write_solids(unfinished / name, *make())
        unfinished.rename(path.parent)
    return path


def launch(ranks, *arguments):
    """What a job prints; None if it runs out of memory."""
    run = run_python(ranks, "-m", "benchmarks.slices", *arguments, timeout=3600, cwd=ROOT / "tests")
    if run.returncode and "MemoryError" not in run.stderr:
        raise RuntimeError(run.stdout + run.stderr)
    return None if run.returncode else json.loads(run.stdout)


def _peak():
    """This process's highest resident memory. `ru_maxrss` would count its parent's too."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("VmHWM"))


def command(small, path, cap, *options):
    """On each rank: the peak after the command on a small mesh, and after that on the real one."""
    from mpi4py import MPI

    from engpar_mesh_adapters.cli.main import main

    if int(cap):
        resource.setrlimit(resource.RLIMIT_DATA, (int(cap), int(cap)))
    peaks, start = [], time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        labels = Path(MPI.COMM_WORLD.bcast(folder)) / "labels.txt"
        for mesh in (small, path):
            if code := main(["partition", mesh, "-k", "64", "-o", str(labels), *options]):
                sys.exit(code)
            peaks.append(_peak())
        peaks = np.array(MPI.COMM_WORLD.allgather(peaks))
    found = {"peak": int(peaks[:, 1].max()), "beyond": int(np.diff(peaks).max())}
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(found | {"seconds": time.perf_counter() - start}))


def to_graph(*paths):
    from mpi4py import MPI

    comm, times = MPI.COMM_WORLD, []
    for path in paths:
        options = make_parser().parse_args(["partition", path, "-k", "64"])
        fill_defaults(options)
        times.append(best_time(partial(open_case, options, comm), 3, comm))
    if comm.rank == 0:
        print(json.dumps(times))


def memory():
    rows = []
    for name, suffix in SUFFIXES.items():
        small = mesh_file(f"small.{suffix}", lambda: cube(12))
        path = mesh_file(f"bighull.{suffix}", bighull)
        one, four = (launch(ranks, "command", small, path, 0)["beyond"] for ranks in (1, 4))
        rows.append([name, f"{one / 1e6:.0f}", f"{four / 1e6:.0f}", f"{four / one:.0%}"])
    header = ["Format", "Serial, MB", "Largest of 4 ranks, MB", "Share (at most 40%)"]
    print_table("The command's memory beyond start-up: bighull, 64 parts", header, rows)


def timing():
    paths = [mesh_file(f"bighull.{suffix}", bighull) for suffix in SUFFIXES.values()]
    times = zip(SUFFIXES, *(launch(ranks, "to_graph", *paths) for ranks in (1, 2)), strict=True)
    rows = [[name, f"{one:.2f}", f"{two:.2f}", f"{two / one:.2f}"] for name, one, two in times]
    header = ["Format", "1 rank, s", "2 ranks, s", "Ratio (at most 1)"]
    print_table("The command, from the file to the graph: bighull", header, rows)


def counts():
    rows, faster = [], []
    for name, suffix in SUFFIXES.items():
        found = {}
        for ranks in (2, 16, 64, 256):  # the first loads the libraries
            with tempfile.TemporaryDirectory() as folder:
                found[ranks] = count_file_steps(ranks, 10, Path(folder, f"mesh.{suffix}"))
        del found[2]
        sizes = [
            (read.bytes_read, rest.message_bytes, rest.collective_bytes, rest.peak_memory)
            for read, rest in (steps.values() for steps in found.values())
        ]
        columns = zip(*sizes, strict=True)
        rows.append([name, *(" / ".join(f"{n / 1e3:,.0f}" for n in one) for one in columns)])
        faster += [f"{name}, {text}" for text in excesses(16, 256, found[16], found[256])]
    header = ["Format", "kB read", "kB in messages", "kB in collectives", "Peak kB"]
    print_table("The busiest of 16 / 64 / 256 simulated ranks, 1,000 cells each", header, rows)
    print("\nFaster than the logarithm:", faster or "none")


def large():
    """Not part of `make bench`: it needs 7 GB and some minutes."""
    small = mesh_file("small.xdmf", lambda: cube(12))
    path, rows = mesh_file("large.xdmf", lambda: cube(LARGE_SIDE)), []
    for ranks in (LARGE_RANKS, 1):
        found = launch(ranks, "command", small, path, CAP, "--effort", "fast")
        figures = found and [f"{found['peak'] / 1e9:.2f}", f"{found['seconds']:.0f}"]
        rows.append([ranks, *(figures or ["out of memory", ""])])
    title = f"{6 * (LARGE_SIDE - 1) ** 3:,} tetrahedra, with {CAP / 1e9:.2f} GB for each rank"
    print_table(title, ["Ranks", "Largest rank, GB", "Seconds"], rows)


def main():
    memory()
    timing()
    counts()


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (command, to_graph, memory, timing, counts, large)}
    jobs[sys.argv[1]](*sys.argv[2:])
