"""The ghost exchange: messages to neighbours only, from buffers that are kept.

No global call is made, so a fault travels in the messages' tags. A sound message is tagged with
its row format. A rank with a bad argument sends empty ones tagged `_FAULT`.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import UFUNCS, Comm
from engpar_mesh.parallel.errors import InputError, listing
from engpar_mesh.parallel.exchange import Exchange, as_bytes
from engpar_mesh.parallel.idindex import IdIndex

if TYPE_CHECKING:
    from mpi4py import MPI

_FAULT = 32767  # the largest tag that every MPI library takes
_MOST_FORMATS_KEPT = 16

# MPI writes to a channel's buffers until it finishes, even if the caller drops the graph.
_in_flight: set[_Channel] = set()


class Halo:
    """Who needs which owned rows. Building it is collective; ghosts come sorted by owner."""

    def __init__(
        self, comm: Comm, owned_index: IdIndex, n_owned: int, ghost_ids: Array, ghost_owners: Array
    ) -> None:
        self.comm = comm
        self.n_owned, self.n_local = n_owned, n_owned + len(ghost_ids)
        #: From each ghost to its owner.
        self.plan = Exchange(comm, ghost_owners)
        #: The owned vertex that each of the plan's arrivals stands for.
        self.shared_rows = owned_index.find(self.plan.forward(ghost_ids)).astype(np.intp)
        self._idle: dict[tuple[Any, ...], list[_Channel]] = {}

    def update(self, values: Array) -> None:
        """Copy owners' rows to their ghosts."""
        self.start(values, None).finish(values)

    def accumulate(self, values: Array, op: str = "sum") -> None:
        """Combine ghosts' rows into their owners'."""
        self.start(values, str(op)).finish(values)

    def extend(self, owned_rows: Array) -> Array:
        """The owned rows, then their ghosts'. Unchecked: the format must match on all ranks."""
        if self.comm.size == 1:
            return owned_rows
        return np.concatenate([owned_rows, self.plan.reverse(owned_rows[self.shared_rows])])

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
                return _Refusal(self, op, fault)
            if len(self._idle) >= _MOST_FORMATS_KEPT:
                self._idle.clear()
            idle = self._idle.setdefault((values.dtype, values.shape, op), [])
            channel = _Channel(self, values, op)
        channel.start(values, idle)
        return channel

    def counts(self, op: str | None) -> tuple[Array, Array]:
        """The rows sent to and received from each rank."""
        ghosts, shared = self.plan.send_counts, self.plan.receive_counts
        return (shared, ghosts) if op is None else (ghosts, shared)

    def _fault(self, values: object, op: str | None) -> str:
        if not isinstance(values, np.ndarray) or not values.flags.writeable:
            return "values must be a writeable numpy array, because it is changed in place"
        if values.dtype.kind not in "biufc":
            return f"values must hold numbers, not {values.dtype}"
        if values.shape[:1] != (self.n_local,):
            return (
                f"values has shape {values.shape}, but needs a row for each of the {self.n_owned} "
                f"owned vertices and {self.n_local - self.n_owned} ghosts: length {self.n_local}"
            )
        if op is not None and op not in UFUNCS:
            return f'op must be "sum", "min" or "max", not {op!r}'
        if op in ("min", "max") and values.dtype.kind == "c":
            return f"complex values have no {op}"
        return ""


class _Channel:
    """The buffers and messages for one row format and operation."""

    def __init__(self, halo: Halo, values: Array, op: str | None) -> None:
        self._comm, self._n_owned, self._rows = halo.comm, halo.n_owned, halo.shared_rows
        self._combine = None if op is None else UFUNCS[op]
        form = (values.dtype.str, values.shape[1:], op)
        self._tag = 1 + zlib.crc32(repr(form).encode()) % (_FAULT - 1)
        sent, received = halo.counts(op)
        self._outgoing = np.empty((sent.sum(), *values.shape[1:]), values.dtype)
        self._incoming = np.empty((received.sum(), *values.shape[1:]), values.dtype)
        self._spans = _spans(received)
        self._sends: list[tuple[Any, int]] = []
        self._receives: list[tuple[Any, int, MPI.Status]] = []
        if sent.any() or received.any():
            from mpi4py import MPI

            def message(buffer: Array) -> tuple[MPI.buffer, MPI.Datatype]:
                return MPI.buffer(as_bytes(buffer)), MPI.BYTE

            self._sends = [(message(self._outgoing[span]), rank) for rank, span in _spans(sent)]
            self._receives = [
                (message(self._incoming[span]), rank, MPI.Status()) for rank, span in self._spans
            ]

    def start(self, values: Array, idle: list[_Channel]) -> None:
        self._pool: list[_Channel] | None = idle
        self._arriving = [
            (self._comm.mpi.Irecv(data, rank), rank, status)
            for data, rank, status in self._receives
        ]
        if self._combine is not None:
            self._outgoing[...] = values[self._n_owned :]
        elif values.flags.c_contiguous:
            values.take(self._rows, 0, self._outgoing, "clip")
        else:
            self._outgoing[...] = values[self._rows]  # `take` would copy the whole array first
        self._leaving = [self._comm.mpi.Isend(data, rank, self._tag) for data, rank in self._sends]
        _in_flight.add(self)

    def finish(self, values: Array) -> None:
        faulty = []
        for request, rank, status in self._arriving:
            try:
                request.Wait(status)
            except RuntimeError:  # MPI's error for a message longer than its buffer
                status.tag = 0
            if status.tag != self._tag:
                faulty.append(rank)
        for request in self._leaving:
            request.Wait()
        _in_flight.discard(self)
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.append(self)
        if faulty:
            raise InputError(
                f"rank {self._comm.rank}: the ghost exchange failed on rank {listing(faulty)}, "
                "whose array has the wrong length, or another dtype, row shape or op than this "
                "rank's; the values here are unchanged"
            )
        if self._combine is None:
            values[self._n_owned :] = self._incoming
            return
        for _, span in self._spans:  # one neighbour's rows are distinct, two neighbours' are not
            rows = self._rows[span]
            values[rows] = self._combine(values[rows], self._incoming[span])


class _Refusal:
    """Completes the messages of an exchange that this rank cannot take part in."""

    def __init__(self, halo: Halo, op: str | None, fault: str) -> None:
        comm = halo.comm
        self._message = f"rank {comm.rank}: {fault}" if comm.uses_mpi else fault
        sent, received = halo.counts(op)
        self._requests = [comm.mpi.Isend(b"", rank, _FAULT) for rank, _ in _spans(sent)]
        for rank, _ in _spans(received):
            from mpi4py import MPI

            status = MPI.Status()
            comm.mpi.Probe(rank, MPI.ANY_TAG, status)
            comm.mpi.Recv(bytearray(status.Get_count()), rank, status.tag)

    def finish(self, values: object) -> None:
        for request in self._requests:
            request.Wait()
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


def _spans(counts: Array) -> list[tuple[int, slice]]:
    ends = np.cumsum(counts)
    return [
        (rank, slice(ends[rank] - counts[rank], ends[rank]))
        for rank in np.flatnonzero(counts).tolist()
    ]
