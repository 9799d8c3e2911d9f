"""What the bridge adds to a call from C."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import engpar_mesh as em
from benchmarks.common import best_time, print_table
from benchmarks.quality import serial_graph
from partitioning.cases import grid_graph
from support.native import built, compiled, run

IMPORTS = """
import time
start = time.perf_counter()
import numpy, scipy.sparse, numba
print(time.perf_counter() - start)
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


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        program = compiled(built(folder), Path(__file__).with_name("bridge.c"), folder)
        hull = stored(serial_graph("hull"), folder / "hull")
        em.partition(stored(grid_graph(None, 10, 10), folder / "tiny"), 2)  # caches the kernels
        turns = [
            [
                float(run(None, program, "hull", 64, 4).stdout),
                best_time(lambda: em.partition(hull, 64), 3),
                float(run(None, program, "tiny", 2, 1).stdout),
                float(run(None, Path(sys.executable), "-c", IMPORTS).stdout),
            ]
            for _ in range(4)
        ]
    cases = {
        "`em_partition`, hull in 64": "`partition`",
        "A first call, on 100 points": "Importing numpy, scipy.sparse and numba",
    }
    rows = [
        [case, f"{ours:.2f}", peer, f"{ours / theirs:.2f}"]
        for (case, peer), (ours, theirs) in zip(
            cases.items(), np.min(turns, axis=0).reshape(2, 2), strict=True
        )
    ]
    print_table("From C", ["Work", "Seconds", "Peer", "Ratio"], rows)
