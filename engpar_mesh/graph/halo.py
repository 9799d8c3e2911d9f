"""The ghost exchange: messages to neighbours only, from buffers that are kept.

No global call is made, so a fault must show in the messages themselves: each is tagged with its row
format. No message may be longer than its receive buffer, even then, because some MPI libraries
overrun it. So every first receive has room for `_NARROW` bytes a row. A rank with wider rows, or
with a bad argument, first sends a short *greeting* instead, and rows only where greetings match.
"""

from __future__ import annotations

import math
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import UFUNCS, Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import Exchange, as_bytes
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.peers import FIRST_FREE_TAG
from engpar_mesh.parallel.ragged import ColumnT, concatenate
from engpar_mesh.parallel.waiting import wait

if TYPE_CHECKING:
    from mpi4py import MPI

_NARROW = 128
_GREETING = 32767  # the largest tag that every MPI library takes
_MOST_FORMATS_KEPT = 16

# MPI writes to a channel's buffers until it finishes, even if the caller drops the graph.
_in_flight: set[_Channel] = set()


class Halo:
    """Who needs which owned rows. Building it is collective.

    Ghosts come sorted by owner. They follow the owned rows, unless `ghost_rows` places them.
    """

    def __init__(
        self,
        comm: Comm,
        owned_index: IdIndex,
        n_owned: int,
        ghost_ids: Array,
        ghost_owners: Array,
        ghost_rows: Array | None = None,
        noun: str = "vertex",
    ) -> None:
        self.comm, self._ghost_rows, self._noun = comm, ghost_rows, noun
        self.n_owned, self.n_local = n_owned, n_owned + len(ghost_ids)
        #: From each ghost to its owner.
        self.plan = Exchange(comm, ghost_owners)
        #: The owned row that each of the plan's arrivals stands for.
        self.shared_rows = owned_index.find(self.plan.forward(ghost_ids)).astype(np.intp)
        ghosts, shared = self.plan.receivers.spans, self.plan.senders.spans
        #: Each neighbour, its ghosts here, and its part of `shared_rows`.
        self.neighbours = [
            (rank, ghosts.get(rank, slice(0, 0)), shared.get(rank, slice(0, 0)))
            for rank in sorted(ghosts | shared)
        ]
        self._idle: dict[tuple[Any, ...], list[_Channel]] = {}

    def update(self, values: Array) -> None:
        """Copy owners' rows to their ghosts."""
        self.start(values, None).finish(values)

    def accumulate(self, values: Array, op: str = "sum") -> None:
        """Combine ghosts' rows into their owners'."""
        self.start(values, str(op)).finish(values)

    def extend(self, owned_rows: ColumnT) -> ColumnT:
        """The owned rows, then their ghosts'. Unchecked: the format must match on all ranks."""
        if self.comm.size == 1:
            return owned_rows
        return concatenate([owned_rows, self.of_ghosts(owned_rows)])

    def of_ghosts(self, values: ColumnT) -> ColumnT:
        """The owners' rows for the ghosts. Unchecked, as `extend` is."""
        return self.plan.reverse(values[self.shared_rows])

    def rows_of(self, ghosts: slice) -> slice | Array:
        """Where a run of the ghosts is among all the rows."""
        if self._ghost_rows is None:
            return slice(self.n_owned + ghosts.start, self.n_owned + ghosts.stop)
        return self._ghost_rows[ghosts]

    def start(self, values: Array, op: str | None) -> _Channel | _Refusal:
        """Post the messages of an update, or with `op` of an accumulation."""
        try:
            idle = self._idle[values.dtype, values.shape, op]
            channel = idle.pop() if values.flags.writeable else None
        except (AttributeError, LookupError):
            channel = None
        if channel is None:
            fault = self._fault(values, op)
            if fault:
                self.greet(b"refused")
                return _Refusal(f"rank {self.comm.rank}: {fault}" if self.comm.uses_mpi else fault)
            if len(self._idle) >= _MOST_FORMATS_KEPT:
                self._idle.clear()
            idle = self._idle.setdefault((values.dtype, values.shape, op), [])
            channel = _Channel(self, values, op)
        channel.start(self, values, idle)
        return channel

    def greet(self, greeting: bytes) -> list[int]:
        """Swap greetings with the neighbours, and return those that send anything else."""
        sends = [self.comm.mpi.Isend(greeting, rank, _GREETING) for rank, _, _ in self.neighbours]
        inboxes = [_Inbox(*neighbour, _NARROW) for neighbour in self.neighbours]
        receives = [self.comm.mpi.Irecv(inbox.message, inbox.rank) for inbox in inboxes]
        for request, inbox in zip(receives, inboxes, strict=True):
            wait(request, inbox.status)
        for request in sends:
            wait(request)
        return [
            inbox.rank
            for inbox in inboxes
            if inbox.status.tag != _GREETING or inbox.data[: len(greeting)].tobytes() != greeting
        ]

    def _fault(self, values: object, op: str | None) -> str:
        if not isinstance(values, np.ndarray) or not values.flags.writeable:
            return "values must be a writeable numpy array, because it is changed in place"
        if values.dtype.kind not in "biufc":
            return f"values must hold numbers, not {values.dtype}"
        if values.shape[:1] != (self.n_local,):
            return (
                f"values has shape {values.shape}, but needs a row for each {self._noun} held, "
                f"{self.n_owned} owned and {self.n_local - self.n_owned} ghosts: length "
                f"{self.n_local}"
            )
        if op is not None and op not in UFUNCS:
            return f'op must be "sum", "min" or "max", not {op!r}'
        if op in ("min", "max") and values.dtype.kind == "c":
            return f"complex values have no {op}"
        return ""


class _Inbox:
    """Room for a neighbour's rows, whichever way it thinks that the exchange goes."""

    def __init__(self, rank: int, ghosts: slice, shared: slice, row_bytes: int) -> None:
        from mpi4py import MPI

        rows = max(ghosts.stop - ghosts.start, shared.stop - shared.start)
        self.rank, self.status = rank, MPI.Status()
        self.data = np.empty(rows * row_bytes, np.uint8)
        self.message = _message(self.data)


class _Channel:
    """The buffers and messages for one row format and operation."""

    def __init__(self, halo: Halo, values: Array, op: str | None) -> None:
        self._comm, self._rows = halo.comm, halo.shared_rows
        self._ghosts = halo.rows_of(slice(0, halo.n_local - halo.n_owned))
        self._combine = None if op is None else UFUNCS[op]
        shape, dtype = values.shape[1:], values.dtype
        self._form = blake2b(repr((dtype.str, shape, op)).encode(), digest_size=8).digest()
        self._tag = FIRST_FREE_TAG + int.from_bytes(self._form) % (_GREETING - FIRST_FREE_TAG)
        row_bytes = math.prod(shape) * dtype.itemsize
        self._is_wide = row_bytes > _NARROW
        sent = len(self._rows) if op is None else halo.n_local - halo.n_owned
        self._outgoing = np.empty((sent, *shape), dtype)
        #: Per neighbour: the message for it, its inbox, the rows in that, and where they go.
        self._links: list[tuple[Any, _Inbox, Array, slice | Array]] = []
        for rank, ghosts, shared in halo.neighbours:
            inbox = _Inbox(rank, ghosts, shared, max(row_bytes, _NARROW))
            leaving, coming = (shared, ghosts) if op is None else (ghosts, shared)
            rows = np.ndarray((coming.stop - coming.start, *shape), dtype, inbox.data.data)
            target = halo.rows_of(ghosts) if op is None else self._rows[shared]
            self._links.append((_message(self._outgoing[leaving]), inbox, rows, target))

    def start(self, halo: Halo, values: Array, idle: list[_Channel]) -> None:
        self._pool = idle
        self._faulty = halo.greet(self._form) if self._is_wide else []
        if self._combine is not None:
            self._outgoing[...] = values[self._ghosts]
        elif values.flags.c_contiguous:
            values.take(self._rows, 0, self._outgoing, "clip")
        else:
            self._outgoing[...] = values[self._rows]  # `take` would copy the whole array first
        self._requests = [
            (
                self._comm.mpi.Irecv(inbox.message, inbox.rank),
                self._comm.mpi.Isend(message, inbox.rank, self._tag),
                inbox,
                rows.nbytes,
            )
            for message, inbox, rows, _ in self._links
            if inbox.rank not in self._faulty
        ]
        _in_flight.add(self)

    def finish(self, values: Array) -> None:
        for receive, send, inbox, size in self._requests:
            wait(receive, inbox.status, size + self._outgoing.nbytes)
            wait(send, None, size + self._outgoing.nbytes)
            if inbox.status.tag != self._tag or inbox.status.Get_count() != size:
                self._faulty.append(inbox.rank)
        _in_flight.discard(self)
        self._pool.append(self)
        del self._pool  # a cycle would keep the buffers until the next garbage collection
        if self._faulty:
            raise InputError(
                f"rank {self._comm.rank}: the ghost exchange failed on rank "
                f"{listing(self._faulty)}, whose array has the wrong length, or another dtype, row "
                "shape or op than this rank's; the values here are unchanged"
            )
        for _, _, rows, target in self._links:
            values[target] = rows if self._combine is None else self._combine(values[target], rows)


class _Refusal:
    """An exchange that this rank could not take part in."""

    def __init__(self, message: str) -> None:
        self._message = message

    def finish(self, values: object) -> None:
        raise InputError(self._message)


class PendingExchange:
    """A ghost exchange under way. Call `finish()`, or use it in a `with` statement."""

    def __init__(self, halo: Halo, values: Array, op: str | None) -> None:
        self._values = values
        self._channel: _Channel | _Refusal | None = halo.start(values, op)

    def finish(self) -> None:
        """Wait for the neighbours and write their rows. A second call does nothing."""
        channel, self._channel = self._channel, None
        if channel is not None:
            channel.finish(self._values)

    def __enter__(self) -> PendingExchange:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()


def _message(data: Array) -> tuple[MPI.buffer, MPI.Datatype]:
    from mpi4py import MPI

    return MPI.buffer(as_bytes(data)), MPI.BYTE
