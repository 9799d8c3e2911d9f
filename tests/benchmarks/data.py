"""Ghost exchange and migration on two ranks, and message counts on 32."""

import numpy as np

import engpar_mesh as em
from benchmarks.common import best_time, on_ranks, print_table, serve
from benchmarks.construction import piece_arguments

EXCHANGES = 500


def by_hand(comm, g, values):
    """What a careful user would write: indices and buffers made once, then Irecv and Isend."""
    from mpi4py import MPI

    other = 1 - comm.rank
    rows = g.local_index(comm.sendrecv(g.ghost_ids, other)).astype(np.intp)
    outgoing, ghosts = values[rows], values[g.n_owned :]

    def exchange():
        receive = comm.Irecv(ghosts, other)
        np.take(values, rows, axis=0, out=outgoing, mode="clip")
        MPI.Request.Waitall([receive, comm.Isend(outgoing, other)])

    return exchange


def measure_two_ranks(comm):
    given = piece_arguments(comm, with_cell_ids=True)
    g, rows = em.from_mesh(**given), []

    def compare(case, ours, peer, theirs, calls):
        def timed(work):
            return best_time(lambda: [work() for _ in range(calls)], 1, comm) / calls

        seconds = np.min([(timed(ours), timed(theirs)) for _ in range(9)], axis=0)
        rows.append([case, f"{1000 * seconds[0]:.3g}", peer, f"{seconds[0] / seconds[1]:.2f}"])

    for case, shape in {"one float a vertex": (), "five floats": (5,)}.items():
        values = np.zeros((len(g.vertex_ids), *shape))
        ours, theirs = lambda v=values: g.update_ghosts(v), by_hand(comm, g, values)
        compare(f"`update_ghosts`, {case}", ours, "by hand", theirs, EXCHANGES)

    height = g.coords[: g.n_owned, 2]
    parts = np.where(height > np.quantile(height, 0.95), 1 - comm.rank, comm.rank)
    compare(
        "`migrate` 5% of the vertices, and one field",
        lambda: em.migrate(g, parts).vertex_data(height),
        "`from_mesh` from pieces with ascending ids",
        lambda: em.from_mesh(**given),
        1,
    )
    return rows


class Counting:
    """Stands in for the graph's communicator, and notes every call made on it."""

    def __init__(self, comm):
        self._comm, self.calls = comm, []

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self._comm, name)


def count_messages(comm):
    side = 64
    points = np.stack(np.divmod(np.arange(side * side), side), 1)
    corners = np.flatnonzero((points < side - 1).all(axis=1))
    mesh = points, {"quad": corners[:, None] + [0, side, side + 1, 1]}
    g = em.from_mesh(mesh, points[:, 0] // 8 * 4 + points[:, 1] // 16, comm=comm)
    g._comm._private = counter = Counting(g._comm._private)
    g.update_ghosts(np.zeros(len(g.vertex_ids)))
    sends, receives = counter.calls.count("Isend"), counter.calls.count("Irecv")
    counts = len(set(g.ghost_owners)), sends, receives, len(counter.calls) - sends - receives
    g._comm._private = counter._comm
    seen = comm.allgather(counts)
    return [[seen.count(counts), *counts] for counts in sorted(set(seen))]


def main():
    header = ["Work", "Milliseconds", "Peer", "Ratio"]
    print_table("bighull on two ranks", header, on_ranks(2, "data", "measure_two_ranks"))
    header = ["Ranks", "Neighbours each", "Sends", "Receives", "Other MPI calls"]
    print_table("One `update_ghosts` on 32 ranks", header, on_ranks(32, "data", "count_messages"))


if __name__ == "__main__":
    serve(measure_two_ranks, count_messages)
