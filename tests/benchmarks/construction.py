"""Building and checking a graph: on one rank, and from pieces on one and two."""

import time
from functools import partial
from unittest import mock

import numpy as np

import engpar_mesh as em
from benchmarks.common import (
    CELL_WEIGHTS,
    best_time,
    cell_lists,
    halves,
    load,
    on_ranks,
    print_table,
    serve,
    yardstick,
)
from engpar_mesh_adapters.mesh import faces
from engpar_mesh_adapters.mesh.hanging import find_hanging
from support.memory import peak_bytes


def construction(mesh, scattered):
    degrees, pins = cell_lists(mesh)
    verts, edges = np.arange(len(mesh.points)), np.arange(len(degrees))
    if scattered:
        rng = np.random.default_rng(0)
        verts, edges = (rng.choice(2**62, len(ids), replace=False) for ids in (verts, edges))
    pins, weights = verts[pins], degrees / 2

    def construct():
        g = em.create_empty_graph()
        g.construct_verts(True, verts)
        g.construct_edges(edges, degrees, pins, weights)
        g.construct_ghosts({})

    return construct


def one_rank(name):
    mesh = load(name)
    g = em.from_mesh(mesh, cell_weights=CELL_WEIGHTS)
    return {
        "construction calls": construction(mesh, False),
        "the same, scattered 64-bit ids": construction(mesh, True),
        "`from_mesh`": lambda: em.from_mesh(mesh, cell_weights=CELL_WEIGHTS),
        "`check_validity`": lambda: em.check_validity(g),
        "faces, points primary": lambda: em.from_mesh(mesh, edge_types=["faces"]),
        "faces, cells primary": lambda: em.from_mesh(mesh, primary="cells", edge_types=["faces"]),
    }


def piece_arguments(comm, with_cell_ids, shuffled=False):
    """`from_mesh`'s arguments for this rank's half of bighull, or on one rank for all of it."""
    mesh, rng = load("bighull"), np.random.default_rng(0)
    owners = halves() % comm.size
    blocks, cell_ids, start = [], [], 0
    for block in mesh.cells:
        rows = np.flatnonzero(owners[block.data[:, 0]] == comm.rank)
        rows = rng.permutation(rows) if shuffled else rows
        blocks.append((block.type, block.data[rows]))
        cell_ids.append(start + rows)
        start += len(block)
    points = np.flatnonzero(np.bincount(np.concatenate([nodes.ravel() for _, nodes in blocks])))
    points = rng.permutation(points) if shuffled else points
    local = np.empty(len(owners), np.int32)
    local[points] = np.arange(len(points))
    return {
        "mesh": (mesh.points[points], [(kind, local[nodes]) for kind, nodes in blocks]),
        "owners": owners[points],
        "comm": comm,
        "point_ids": points,
        "cell_ids": np.concatenate(cell_ids) if with_cell_ids else None,
        "cell_weights": CELL_WEIGHTS,
    }


PIECES = {
    "no cell ids": (False, False),
    "cell ids, in any order": (True, True),
    "cell ids, already ascending": (True, False),
}


def on_rank_zero(comm, work):
    """What the work gives on rank 0. The others sleep, since a spinning rank would slow it."""
    result = work() if comm.rank == 0 else None
    barrier = comm.Ibarrier()
    while not barrier.Test():
        time.sleep(0.005)
    return comm.bcast(result)


def measure_pieces(comm):
    """Seconds and peak bytes on one rank, then on all. They take turns, as the machine drifts."""
    from mpi4py import MPI

    results = {}
    for case, options in PIECES.items():
        alone, shared = (
            partial(em.from_mesh, **piece_arguments(ranks, *options))
            for ranks in (MPI.COMM_SELF, comm)
        )
        turns = [
            (on_rank_zero(comm, partial(best_time, alone, 1)), best_time(shared, 1, comm))
            for _ in range(15)
        ]
        peaks = peak_bytes(alone), max(comm.allgather(peak_bytes(shared)))
        results[case] = np.min(turns, axis=0).tolist(), peaks
    return results


def hanging_share(mesh, **options):
    """What the search for hanging faces adds to building the faces, which it is timed within."""
    spent = []

    def timed(*arguments):
        start = time.process_time()
        found = find_hanging(*arguments)
        spent.append(time.process_time() - start)
        assert found is None
        return found

    totals = []
    with mock.patch.object(faces, "find_hanging", timed):
        for _ in range(3):
            start = time.process_time()
            em.from_mesh(mesh, edge_types=["faces"], **options)
            totals.append(time.process_time() - start)
    return float(np.median(np.divide(spent, np.subtract(totals, spent))))


def main():
    pins = {name: len(cell_lists(load(name))[1]) for name in ("hull", "bighull")}
    small, large, rows = one_rank("hull"), one_rank("bighull"), []
    growth = pins["hull"] / pins["bighull"]
    for case, work in large.items():
        turns = [(best_time(work, 1), best_time(small[case], 2)) for _ in range(7)]
        (seconds, seconds_on_hull), peak = np.min(turns, axis=0), peak_bytes(work)
        time_growth = growth * seconds / seconds_on_hull
        memory_growth = growth * peak / peak_bytes(small[case])
        figures = seconds / yardstick(), peak / pins["bighull"], time_growth, memory_growth
        rows.append([case, *(f"{figure:.2f}" for figure in figures)])
    header = ["Work", "Yardsticks", "Bytes a pin", "Time a pin / hull's", "Memory a pin / hull's"]
    print_table(f"bighull on one rank (a yardstick is {yardstick():.3f} s)", header, rows)

    rows = [
        [
            case,
            *(f"{one / yardstick():.2f}" for one in seconds),
            f"{peaks[0] / pins['bighull']:.1f}",
            f"{peaks[1] / peaks[0]:.0%}",
        ]
        for case, (seconds, peaks) in on_ranks(2, "construction", "measure_pieces").items()
    ]
    header = ["Pieces with", "Yardsticks, 1 rank", "2 ranks", "Bytes a pin, 1 rank", "Each of 2"]
    print_table("`from_mesh` of bighull from pieces", header, rows)

    rows = [
        [kind, f"{hanging_share(load('bighull'), primary=kind):.1%}"]
        for kind in ("points", "cells")
    ]
    print_table("Looking for hanging faces on bighull, which has none", ["Primary", "Adds"], rows)


if __name__ == "__main__":
    serve(measure_pieces)
