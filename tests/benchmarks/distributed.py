"""`distribute` and a mesh's `migrate` beside `from_mesh`, how good its order is, and a restart."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

import engpar_mesh as em
from benchmarks.common import best_time, on_ranks, print_table, serve
from benchmarks.construction import piece_arguments
from support.memory import peak_bytes


def product_over_rcm(matrix):
    """The time of a product with a symmetric matrix, over that in reverse Cuthill-McKee order."""
    order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    matrices = [csr_array(one).sorted_indices() for one in (matrix, matrix[order][:, order])]
    x = np.ones(matrix.shape[0])
    seconds = np.min(
        [[best_time(lambda m=m: m @ x, 3) for m in matrices] for _ in range(9)], axis=0
    )
    return seconds[0] / seconds[1]


def measure(comm):
    given = piece_arguments(comm, with_cell_ids=True) | {"primary": "cells", "owners": None}
    peak = max(comm.allgather(peak_bytes(lambda: em.distribute(**given))))
    dm = em.distribute(**given)
    height = dm.graph.coords[: dm.cells.n_owned, 2]
    parts = np.where(height > np.quantile(height, 0.95), comm.size - 1 - comm.rank, comm.rank)
    works = [
        lambda: em.from_mesh(**given, edge_types=["points", "faces"]),
        lambda: em.distribute(**given),
        lambda: em.distribute(**given, ghosts_by="faces"),
        lambda: dm.migrate(parts),
    ]
    peer, *ours = np.min([[best_time(work, 1, comm) for work in works] for _ in range(3)], axis=0)
    left, right = dm.face_cells[(dm.face_cells >= 0).all(axis=1)].T
    one_way = csr_array((np.ones(len(left)), (left, right)), (len(dm.cells),) * 2)
    ratios = [*(seconds / peer for seconds in ours), product_over_rcm(one_way + one_way.T)]
    return peak, [comm.size, f"{peer:.2f}", *(f"{ratio:.2f}" for ratio in ratios)]


def restart(comm):
    """The peak of a restart, in bytes for each pin that this rank owns; and its time."""
    given = piece_arguments(comm, with_cell_ids=True) | {"primary": "cells", "owners": None}
    dm, row = em.distribute(**given), [comm.size]
    n_pins = dm.connectivity("cells", "points")[0][dm.cells.n_owned]
    with TemporaryDirectory() as folder:
        path = Path(comm.bcast(folder)) / "state.pvtu"

        def read():
            return em.distribute(path, "part", comm=comm, primary="cells")

        for entities in (dm.cells, dm.faces):
            entities.data["u"] = 1.0 + entities.ids
            dm.write(path)
            row += [f"{max(comm.allgather(peak_bytes(read) / n_pins)):.0f}"]
            row += [f"{best_time(read, 1, comm):.1f}"]
        comm.Barrier()
    return row


def main():
    runs = [on_ranks(ranks, "distributed", "measure") for ranks in (1, 2)]
    header = ["Ranks", "`from_mesh`, s", "`distribute`", "With ghosts by faces", "`migrate` 5%"]
    header += ["Product over RCM's", "Memory a rank"]
    rows = [[*row, f"{peak / runs[0][0]:.0%}"] for peak, row in runs]
    print_table("bighull from pieces, cells primary", header, rows)
    header = ["Ranks", "Cell data, bytes a pin", "Seconds", "And on every face", "Seconds"]
    rows = [on_ranks(ranks, "distributed", "restart") for ranks in (1, 2)]
    print_table("A restart of bighull", header, rows)


if __name__ == "__main__":
    serve(measure, restart)
