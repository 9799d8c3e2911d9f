"""What the bridge adds to a call from C, what a rank pays to start, and the kernel library."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import engpar_mesh as em
from benchmarks.common import best_time, print_table
from benchmarks.quality import serial_graph
from support.mpi import run_python
from support.native import PROGRAMS, built, compiled, run
from support.paths import ROOT
from support.tracing import traced

NUMPY = "import numpy, time; print(time.process_time())"
# Each kernel from the library and from numba in turn, so that both meet the same machine.
KERNELS = """
import json, sys, time
from benchmarks.quality import serial_graph
import engpar_mesh as em
from engpar_mesh.kernels import library

g, paths, ways = serial_graph("hull"), library.PATHS, []
for uses_library in True, False:
    for name in [name for name in sys.modules if name.startswith("engpar_mesh.partitioning")]:
        del sys.modules[name]
    from engpar_mesh.partitioning.api import partition
    library.PATHS = paths if uses_library else []
    ways.append((partition, partition(g, 64, threads=1).parts.tolist(), []))
    assert ("llvmlite" in sys.modules) != uses_library
for _ in range(9):
    for partition, _, seconds in ways:
        start = time.process_time()
        partition(g, 64, threads=1)
        seconds.append(time.process_time() - start)
assert ways[0][1] == ways[1][1], "the labels differ"
print(json.dumps([min(seconds) for *_, seconds in ways]))
"""


def stored(g, path):
    """Write the graph for bridge.c, and return it as that program builds it."""
    edges, same = g.edges[0], em.create_empty_graph()
    lists = edges.degrees.astype(np.int32), edges.pin_ids, edges.weights.astype(float)
    path.write_bytes(b"".join(x.tobytes() for x in (np.int64([g.n_owned, len(edges)]), *lists)))
    same.construct_verts(True, np.arange(g.n_owned))
    same.construct_edges(np.arange(len(edges)), *lists)
    same.construct_ghosts()
    return same


def through_the_bridge(prefix):
    program = compiled(prefix, Path(__file__).with_name("bridge.c"), prefix)
    hull = stored(serial_graph("hull"), prefix / "hull")
    turns = [
        [
            float(run(None, program, "hull", 64, 4).stdout),
            best_time(lambda: em.partition(hull, 64), 3),
        ]
        for _ in range(4)
    ]
    return np.min(turns, axis=0)


def from_the_library():
    done = run_python(None, "-c", KERNELS, cwd=ROOT / "tests", timeout=900)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def first_calls(prefix):
    """A row for METIS's call and one for ParMETIS's, each by a user with an empty home folder."""
    program = compiled(prefix, PROGRAMS / "first_call.c", prefix, ["engpar_mesh_metis"])
    (home := prefix / "home").mkdir()
    for name, arguments in {"METIS_PartGraphKway": [], "ParMETIS_V3_PartKway": ["mpi"]}.items():
        _, opened, made = traced(program, *arguments, HOME=str(home))
        turns = [
            [
                *run(None, program, *arguments).stdout.split()[:2],
                run(None, Path(sys.executable), "-c", NUMPY, OPENBLAS_NUM_THREADS="1").stdout,
            ]
            for _ in range(15)
        ]
        seconds, peak, numpys = np.array(turns, float).min(axis=0)
        ratio = f"{seconds / numpys:.2f}"
        yield [f"`{name}`", len(opened), len(made), f"{peak / 1024:.0f}", f"{seconds:.2f}", ratio]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        prefix = built(Path(scratch))
        header = ["First call", "Files opened", "Made", "Peak MB", "CPU seconds", "Over numpy's"]
        print_table("What a rank pays to start", header, list(first_calls(prefix)))
        cases = {
            ("`em_partition` from C", "`partition`"): through_the_bridge(prefix),
            ("The kernel library", "numba's code for this processor"): from_the_library(),
        }
    rows = [
        [case, f"{ours:.2f}", peer, f"{ours / theirs:.2f}"]
        for (case, peer), (ours, theirs) in cases.items()
    ]
    print_table("hull in 64", ["Work", "Seconds", "Peer", "Ratio"], rows)
