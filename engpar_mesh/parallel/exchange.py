"""The exchange plan: built once, it sends rows either way.

A plan is a list of *departures*, each a local row and the rank that it goes to. `forward` delivers
them. A rank's *arrivals* are ordered by source rank, then as the source listed them, so no result
depends on timing. `reverse` takes a row per arrival and returns one per departure.

Building a plan costs one all-to-all of counts. After that, messages go only where there are rows.
"""

from itertools import pairwise

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, stable_order, take, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.waiting import wait

# Below the 2 GiB that MPI libraries before version 4 can count.
MAX_MESSAGE_BYTES = 1 << 30


class Exchange:
    """Sends row `rows[i]`, or row `i` by default, to rank `destinations[i]`.

    Everything is collective. Values must have the same dtype and row shape on all ranks.
    """

    def __init__(self, comm: Comm, destinations: Array, rows: Array | None = None) -> None:
        self.comm = comm
        in_order = bool((destinations[1:] >= destinations[:-1]).all())
        self._order = None if in_order else stable_order(destinations)
        if self._order is not None:
            destinations = take(destinations, self._order)
            rows = self._order if rows is None else take(rows, self._order)
        self._rows = rows
        ranks = np.arange(comm.size + 1, dtype=np.int32)
        self.send_counts = np.diff(np.searchsorted(destinations, ranks))
        self.receive_counts = self.send_counts.copy()
        if comm.size > 1:
            wait(comm.mpi.Ialltoall(self.send_counts, self.receive_counts))

    @property
    def sources(self) -> Array:
        """The rank that each arrival comes from. Local."""
        return np.repeat(np.arange(self.comm.size, dtype=np.int32), self.receive_counts)

    def forward(self, values: Array) -> Array:
        """The arrivals' rows, in a new array."""
        outgoing = values if self._rows is None else take(values, self._rows)
        return _swap(self.comm, outgoing, self.send_counts, self.receive_counts)

    def reverse(self, values: Array) -> Array:
        """Answer each arrival with a row, and return the answer to each departure."""
        answers = _swap(self.comm, values, self.receive_counts, self.send_counts)
        if self._order is None:
            return answers
        in_order = np.empty_like(answers)
        in_order[self._order] = answers
        return in_order

    def forward_ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """`forward` for CSR rows: returns the arrivals' offsets and values."""
        if self._rows is not None:
            offsets, values = take_rows(offsets, values, self._rows)
        return _swap_ragged(self.comm, offsets, values, self.send_counts, self.receive_counts)

    def reverse_ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """`reverse` for CSR rows."""
        answers = _swap_ragged(self.comm, offsets, values, self.receive_counts, self.send_counts)
        if self._order is None:
            return answers
        return take_rows(*answers, stable_order(self._order))


def gather_rows(comm: Comm, values: Array, root: int = 0) -> Array:
    """All ranks' rows end to end on the root, and none elsewhere."""
    return Exchange(comm, np.full(len(values), root, np.int32)).forward(values)


def allgather_rows(comm: Comm, values: Array) -> Array:
    """All ranks' rows end to end, on every rank."""
    if comm.size == 1:
        return values.copy()
    starts = comm.starts(len(values))
    gathered = np.empty((starts[-1], *values.shape[1:]), values.dtype)
    sizes = np.diff(starts) * _row_bytes(values)
    wait(comm.mpi.Iallgatherv(as_bytes(values), (as_bytes(gathered), sizes)))
    return gathered


def as_bytes(values: Array) -> Array:
    """The array as flat bytes; a view if it is contiguous."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def _row_bytes(values: Array) -> int:
    return int(np.prod(values.shape[1:], dtype=np.int64)) * values.itemsize


def _bounds(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)])


def _messages(values: Array, counts: Array) -> list[tuple[int, Array]]:
    data, bounds = as_bytes(values), _bounds(counts) * _row_bytes(values)
    return [
        (rank, data[begin:end])
        for rank in np.flatnonzero(counts).tolist()
        for begin, end in pairwise(
            [*range(bounds[rank], bounds[rank + 1], MAX_MESSAGE_BYTES), bounds[rank + 1]]
        )
    ]


def _swap(comm: Comm, outgoing: Array, send_counts: Array, receive_counts: Array) -> Array:
    if comm.size == 1:
        return outgoing.copy()
    incoming = np.empty((receive_counts.sum(), *outgoing.shape[1:]), outgoing.dtype)
    mpi = comm.mpi
    requests = [mpi.Irecv(data, rank, 0) for rank, data in _messages(incoming, receive_counts)]
    requests += [mpi.Isend(data, rank, 0) for rank, data in _messages(outgoing, send_counts)]
    for request in requests:
        wait(request)
    return incoming


def _swap_ragged(
    comm: Comm, offsets: Array, values: Array, send_counts: Array, receive_counts: Array
) -> tuple[Array, Array]:
    lengths = _swap(comm, np.diff(offsets).astype(np.int32), send_counts, receive_counts)
    with comm.together():
        new_offsets = offsets_of(lengths)
    sent = np.diff(offsets[_bounds(send_counts)]).astype(np.int64)
    received = np.diff(new_offsets[_bounds(receive_counts)]).astype(np.int64)
    return new_offsets, _swap(comm, values, sent, received)
