"""Whom a rank exchanges rows with, found without a message to any other rank."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from engpar_mesh.parallel.arrays import Array, run_starts
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.waiting import wait, wait_until

#: Rows travel under this tag, and their counts under the next two.
ROWS_TAG = 0
FIRST_FREE_TAG = 3


class Peers(NamedTuple):
    """Rows that lie rank by rank: those of `ranks[i]` run from `bounds[i]` to `bounds[i + 1]`."""

    ranks: Array  #: ascending
    bounds: Array

    @staticmethod
    def of(ordered: Array) -> Peers:
        """From the rank of each row, ascending."""
        firsts = np.flatnonzero(run_starts(ordered))
        return Peers(ordered[firsts].astype(np.int32), np.append(firsts, len(ordered)))

    @property
    def spans(self) -> dict[int, slice]:
        """The rows of each rank."""
        bounds = self.bounds.tolist()
        return dict(zip(self.ranks.tolist(), map(slice, bounds, bounds[1:]), strict=False))

    def of_entries(self, offsets: Array) -> Peers:
        """The same for the entries of CSR rows."""
        return Peers(self.ranks, offsets[self.bounds].astype(np.int64))


def find_senders(comm: Comm, receivers: Peers) -> Peers:
    """The ranks that have rows for this one, and how many. Collective.

    This is the nonblocking consensus of Hoefler, Siebert and Lumsdaine (2010). A rank enters a
    barrier once its counts have been received, and takes in counts until the barrier ends.
    """
    if comm.size == 1:
        return receivers
    from mpi4py import MPI

    # A rank may begin the next plan while another has yet to see this one's barrier end.
    comm.plans_built += 1
    mpi, tag, status = comm.mpi, ROWS_TAG + 1 + comm.plans_built % 2, MPI.Status()
    counts = np.diff(receivers.bounds).astype(np.int64)
    found: dict[int, int] = {}
    sends = []
    for place, rank in enumerate(receivers.ranks.tolist()):
        if rank == comm.rank:
            found[rank] = int(counts[place])
        else:
            sends.append(mpi.Issend(counts[place : place + 1], rank, tag))

    def take_counts() -> None:
        while mpi.Iprobe(MPI.ANY_SOURCE, tag, status):
            count, source = np.empty(1, np.int64), status.source
            wait(mpi.Irecv(count, source, tag))
            found[source] = int(count[0])

    def listen_until(request: MPI.Request) -> None:
        def poll() -> bool:
            take_counts()
            return request.Test()

        wait_until(poll)

    for send in sends:
        listen_until(send)
    listen_until(mpi.Ibarrier())
    senders = sorted(found)
    return Peers(np.array(senders, np.int32), np.cumsum([0, *map(found.get, senders)]))
