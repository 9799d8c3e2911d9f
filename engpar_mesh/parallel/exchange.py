"""The exchange plan: built once, it sends rows either way.

A plan is a list of *departures*, each a local row and the rank that it goes to. `forward` delivers
them. A rank's *arrivals* are ordered by source rank, then as the source listed them, so no result
depends on timing. `reverse` takes a row per arrival and returns one per departure.

Messages go only where there are rows. Building a plan adds one barrier, and it holds nothing for
the ranks that it does not talk to.
"""

import math

import numpy as np

from engpar_mesh.parallel.arrays import Array, offsets_of, stable_order, take, take_rows
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.peers import ROWS_TAG, Peers, find_senders
from engpar_mesh.parallel.ragged import ColumnT, Ragged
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
        #: Where the departures go, once in rank order, and where the arrivals come from.
        self.receivers = Peers.of(destinations)
        self.senders = find_senders(comm, self.receivers)

    @property
    def sources(self) -> Array:
        """The rank that each arrival comes from. Local."""
        return np.repeat(self.senders.ranks, np.diff(self.senders.bounds))

    def forward(self, values: ColumnT) -> ColumnT:
        """The arrivals' rows, in a new array."""
        if isinstance(values, Ragged):
            return Ragged(*self.forward_ragged(values.offsets, values.values)[::-1])
        outgoing = values if self._rows is None else take(values, self._rows)
        return _swap(self.comm, outgoing, self.receivers, self.senders)

    def reverse(self, values: ColumnT) -> ColumnT:
        """Answer each arrival with a row, and return the answer to each departure."""
        if isinstance(values, Ragged):
            return Ragged(*self.reverse_ragged(values.offsets, values.values)[::-1])
        answers = _swap(self.comm, values, self.senders, self.receivers)
        if self._order is None:
            return answers
        in_order = np.empty_like(answers)
        in_order[self._order] = answers
        return in_order

    def forward_ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """`forward` for CSR rows: returns the arrivals' offsets and values."""
        if self._rows is not None:
            offsets, values = take_rows(offsets, values, self._rows)
        return _swap_ragged(self.comm, offsets, values, self.receivers, self.senders)

    def reverse_ragged(self, offsets: Array, values: Array) -> tuple[Array, Array]:
        """`reverse` for CSR rows."""
        answers = _swap_ragged(self.comm, offsets, values, self.senders, self.receivers)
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
    own, whole, bounds = as_bytes(values), as_bytes(gathered), starts * _row_bytes(values)
    for begin in range(0, len(whole), MAX_MESSAGE_BYTES):
        window = np.clip(bounds, begin, begin + MAX_MESSAGE_BYTES)
        low, high = np.maximum(window[comm.rank : comm.rank + 2] - bounds[comm.rank], 0)
        wait(
            comm.mpi.Iallgatherv(own[low:high], (whole[begin : window[-1]], np.diff(window))),
            size=len(whole),
        )
    return gathered


def as_bytes(values: Array) -> Array:
    """The array as flat bytes; a view if it is contiguous."""
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def _row_bytes(values: Array) -> int:
    return math.prod(values.shape[1:]) * values.itemsize


def _messages(values: Array, spans: dict[int, slice]) -> list[tuple[int, Array]]:
    data, size = as_bytes(values), _row_bytes(values)
    return [
        (rank, data[begin : min(begin + MAX_MESSAGE_BYTES, rows.stop * size)])
        for rank, rows in spans.items()
        for begin in range(rows.start * size, rows.stop * size, MAX_MESSAGE_BYTES)
    ]


def _swap(comm: Comm, outgoing: Array, receivers: Peers, senders: Peers) -> Array:
    if comm.size == 1:
        return outgoing.copy()
    incoming = np.empty((senders.bounds[-1], *outgoing.shape[1:]), outgoing.dtype)
    mpi, arriving, leaving = comm.mpi, senders.spans, receivers.spans
    # MPI takes several times longer than numpy to copy a rank's rows to itself.
    own_in, own_out = (spans.pop(comm.rank, slice(0)) for spans in (arriving, leaving))
    requests = [mpi.Irecv(data, rank, ROWS_TAG) for rank, data in _messages(incoming, arriving)]
    requests += [mpi.Isend(data, rank, ROWS_TAG) for rank, data in _messages(outgoing, leaving)]
    incoming[own_in] = outgoing[own_out]
    for request in requests:
        wait(request, size=incoming.nbytes + outgoing.nbytes)
    return incoming


def _swap_ragged(
    comm: Comm, offsets: Array, values: Array, receivers: Peers, senders: Peers
) -> tuple[Array, Array]:
    lengths = _swap(comm, np.diff(offsets).astype(np.int32), receivers, senders)
    with comm.together():
        new_offsets = offsets_of(lengths)
    entries = receivers.of_entries(offsets), senders.of_entries(new_offsets)
    return new_offsets, _swap(comm, values, *entries)
