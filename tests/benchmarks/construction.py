"""Building and checking a graph: on one rank, and from pieces on one and two."""

import tracemalloc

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


def peak_bytes(work):
    """The most that Python and numpy hold during the work, beyond what they held before."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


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


def measure_pieces(comm):
    results = {}
    for case, options in PIECES.items():
        given = piece_arguments(comm, *options)

        def build(given=given):
            em.from_mesh(**given)

        results[case] = best_time(build, 7, comm), max(comm.allgather(peak_bytes(build)))
    return results


def main():
    pins = {name: len(cell_lists(load(name))[1]) for name in ("hull", "bighull")}
    small, large, rows = one_rank("hull"), one_rank("bighull"), []
    growth = pins["hull"] / pins["bighull"]
    for case, work in large.items():
        seconds, peak = best_time(work), peak_bytes(work)
        time_growth = growth * seconds / best_time(small[case], 15)
        memory_growth = growth * peak / peak_bytes(small[case])
        figures = seconds / yardstick(), peak / pins["bighull"], time_growth, memory_growth
        rows.append([case, *(f"{figure:.2f}" for figure in figures)])
    header = ["Work", "Yardsticks", "Bytes a pin", "Time a pin / hull's", "Memory a pin / hull's"]
    print_table(f"bighull on one rank (a yardstick is {yardstick():.3f} s)", header, rows)

    one, two = (on_ranks(ranks, "construction", "measure_pieces") for ranks in (1, 2))
    rows = [
        [
            case,
            f"{one[case][0] / yardstick():.2f}",
            f"{two[case][0] / yardstick():.2f}",
            f"{one[case][1] / pins['bighull']:.1f}",
            f"{two[case][1] / one[case][1]:.0%}",
        ]
        for case in PIECES
    ]
    header = ["Pieces with", "Yardsticks, 1 rank", "2 ranks", "Bytes a pin, 1 rank", "Each of 2"]
    print_table("`from_mesh` of bighull from pieces", header, rows)


if __name__ == "__main__":
    serve(measure_pieces)
