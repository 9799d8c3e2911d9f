"""How long `partition` and `balance` take on bighull, and on their first call."""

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


def partition(comm):
    """Seconds from blocks of ids and from compact halves, and pymetis's on rank 0."""
    seconds = []
    for owners in (None, halves() % comm.size):
        g = em.from_mesh(load("bighull"), owners, comm=comm, cell_weights=CELL_WEIGHTS)
        seconds.append(best_time(lambda g=g: em.partition(g, 64), REPEATS, comm))
    return [*seconds, peers.metis("bighull", 64, REPEATS)[1] if comm.size == 1 else None]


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
    (one, _, metis), (blocks, compact, _) = (on_ranks(n, "speed", "partition") for n in (1, 2))
    times = {
        "pymetis": metis,
        "`partition`, one rank": one,
        "two ranks, from blocks of ids": blocks,
        "two ranks, from compact halves": compact,
    }
    rows = [[case, f"{seconds:.2f}", f"{seconds / metis:.2f}"] for case, seconds in times.items()]
    print_table("bighull in 64 parts", ["Work", "Seconds", "Ratio"], rows)
    header = ["Work", "Seconds", "Ratio", "Imbalance / volume / moved"]
    print_table("bighull's halves, two ranks", header, on_ranks(2, "speed", "rebalance"))
    rows = [[f"{seconds:.1f}" for seconds in first_and_second_call()]]
    print_table("Seconds for `engpar-mesh partition`", ["Nothing cached", "Afterwards"], rows)


if __name__ == "__main__":
    serve(partition, rebalance)
