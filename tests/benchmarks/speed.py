"""How long `partition` and `balance` take beside METIS and ParMETIS, and on their first call."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import engpar_mesh as em
from benchmarks import peers
from benchmarks.common import (
    CELL_WEIGHTS,
    best_time,
    halves,
    load,
    on_ranks,
    print_table,
    serve,
)
from support import parmetis
from support.paths import MESHES

REPEATS = 5


#: The mesh, parts, effort and threads.
CASES = [
    ("bighull", 64, "fast", 1),
    ("bighull", 64, "default", 1),
    ("bighull", 64, "default", 2),
    ("bighull", 8192, "default", 2),
    ("hull", 64, "default", 1),
    ("hull", 64, "default", 2),
]


def beside_metis(comm, name, nparts, owners=None, **options):
    """A row's figures. The runs take turns, so that a busy moment of the machine falls on both."""
    g = em.from_mesh(load(name), owners, comm=comm, cell_weights=CELL_WEIGHTS)
    found, ours, metis = [], np.inf, np.inf
    for _ in range(REPEATS if nparts < 1000 else 2):
        if comm is None or comm.rank == 0:
            metis = min(metis, peers.metis(name, nparts)[1])
        ours = min(
            ours, best_time(lambda: found.append(em.partition(g, nparts, **options)), 1, comm)
        )
    assert found[0].met, found[0].reason
    return [f"{ours:.2f}", f"{ours / metis:.2f}", f"{found[0].report.volume['cells']:,.0f}"]


def partition(comm):
    starts = {"blocks of ids": None, "compact halves": halves()}
    return [
        [
            "bighull, 64",
            "default",
            f"2 ranks, from {start}",
            *beside_metis(comm, "bighull", 64, owners),
        ]
        for start, owners in starts.items()
    ]


def rebalance(comm):
    mesh, start = load("bighull"), halves()
    reach = mesh.points[:, 0] + mesh.points[:, 1] / 2
    weights = 1 + (reach > np.quantile(reach, 0.85))
    g = em.from_mesh(mesh, start, comm=comm, cell_weights=CELL_WEIGHTS, point_weights=weights)

    def outcome(parts):
        report = em.evaluate(g, parts)
        moved = comm.allreduce(g.vertex_weights[parts != comm.rank].sum()) / weights.sum()
        return f"{report.imbalance['vertices']:.3f} / {report.volume['cells']:,.0f} / {moved:.1%}"

    found = []
    ours = best_time(
        lambda: found.append(em.balance(g, priorities={"vertices": 1.05})), REPEATS, comm
    )
    rows = [["`balance`", ours, outcome(found[0].parts)]]
    if parmetis.load():
        parts, theirs = peers.adaptive_repart(comm, "bighull", start, start, weights, 1000, REPEATS)
        rows.append(["ParMETIS AdaptiveRepart", theirs, outcome(parts[g.owned_ids])])
    return [[name, f"{s:.2f}", f"{s / rows[-1][1]:.2f}", result] for name, s, result in rows]


def first_and_second_call():
    """Seconds for the whole command on a small mesh, with an empty kernel cache and after it."""
    command = [Path(sys.executable).with_name("engpar-mesh"), "partition"]
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run(
                [*command, MESHES / "cylinder.vtu", "-k", "8"],
                env=os.environ | {"NUMBA_CACHE_DIR": cache},
                capture_output=True,
                check=True,
            )
            seconds.append(time.perf_counter() - start)
    return seconds


def main():
    rows = [
        [
            f"{name}, {nparts:,}",
            effort,
            f"{threads} thread{'s' * (threads > 1)}",
            *beside_metis(None, name, nparts, effort=effort, threads=threads),
        ]
        for name, nparts, effort, threads in CASES
    ]
    header = ["Mesh, parts", "Effort", "On", "Seconds", "Over pymetis's", "Volume"]
    print_table("`partition`", header, rows + on_ranks(2, "speed", "partition"))
    header = ["Work", "Seconds", "Ratio", "Imbalance / volume / moved"]
    print_table("bighull's halves, two ranks", header, on_ranks(2, "speed", "rebalance"))
    rows = [[f"{seconds:.1f}" for seconds in first_and_second_call()]]
    print_table("Seconds for `engpar-mesh partition`", ["Nothing cached", "Afterwards"], rows)


if __name__ == "__main__":
    serve(partition, rebalance)
