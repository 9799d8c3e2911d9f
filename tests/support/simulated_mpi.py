"""The calls of mpi4py that the package makes, between ranks that take turns in one process.

It is as strict as MPI may be: no send ends before its receive, and no collective call before every
rank has made it. Data goes straight from buffer to buffer, so each rank's memory is its own.
"""

from types import SimpleNamespace

import numpy as np

ANY = -1


class Status:
    source = tag = count = None

    def Get_count(self):
        return self.count


class Request:
    def __init__(self, comm, *arguments):
        self.comm, self.arguments, self.done, self.envelope = comm, arguments, False, None

    def Test(self, status=None):
        """Lets the other ranks run until something happens to this one."""
        if not self.done:
            self.comm.process.pause()
        if self.done and status is not None:
            status.source, status.tag, status.count = self.envelope
        return self.done

    def finish(self):
        self.done = True
        self.comm.process.wake()


class Intracomm:
    """One rank's end of a communicator. `process` has `pause`, `wake` and `counts`."""

    def __init__(self, group, process):
        self._group, self._rank, self.process = group, len(group.members), process
        self._unreceived, self._receives, self._collective = [], [], None
        group.members.append(self)

    def __bool__(self):
        return self._group is not None

    def Get_rank(self):
        return self._rank

    def Get_size(self):
        return len(self._group.members)

    def Free(self):
        self._group = None

    def Isend(self, data, rank, tag=0):
        send, target = Request(self, _bytes(data), tag), self._group.members[rank]
        receive = next((one for one in target._receives if _match(send, *one.arguments[1:])), None)
        if receive is None:
            target._unreceived.append(send)
            target.process.wake()
        else:
            target._receives.remove(receive)
            _deliver(send, receive)
        return send

    Issend = Isend

    def Irecv(self, data, rank, tag=ANY):
        receive, send = Request(self, _bytes(data), rank, tag), self._first_send(rank, tag)
        if send is None:
            self._receives.append(receive)
        else:
            self._unreceived.remove(send)
            _deliver(send, receive)
        return receive

    def Iprobe(self, rank, tag, status):
        if send := self._first_send(rank, tag):
            status.source = send.comm._rank
        return send is not None

    def _first_send(self, rank, tag):
        return next((send for send in self._unreceived if _match(send, rank, tag)), None)

    def Ibarrier(self):
        return self._enter(_barrier, np.empty(0))

    def Ibcast(self, data, root):
        return self._enter(_bcast, _bytes(data), root)

    def Iallreduce(self, _in_place, values, ufunc):
        return self._enter(_allreduce, values, ufunc)

    def Iexscan(self, own, below):
        return self._enter(_exscan, below, own)

    def Iallgather(self, own, gathered):
        return self._enter(_allgather, _bytes(gathered), _bytes(own))

    def Iallgatherv(self, own, gathered_and_counts):
        gathered, counts = gathered_and_counts
        assert counts[self._rank] == own.size
        return self.Iallgather(own, gathered)

    def Split(self, color, key):
        request = self._enter(_split, np.empty(0), color, key)
        while not request.Test():
            pass
        return request.result

    def _enter(self, operation, result, *arguments):
        """The last rank to come does the work for all."""
        assert self._collective is None, "only one collective call at a time is simulated"
        self.process.counts.add_collective(result.nbytes)
        group, request = self._group, Request(self, result, *arguments)
        self._collective, request.form = request, (operation, result.dtype, result.shape)
        group.n_entered += 1
        if group.n_entered == len(group.members):
            group.n_entered = 0
            requests = [member._collective for member in group.members]
            assert all(other.form == request.form for other in requests), "the calls differ"
            operation(requests)
            for other in requests:
                other.comm._collective = None
                other.finish()
        return request


def communicator(processes):
    """Each process's end of a new communicator."""
    group = SimpleNamespace(members=[], n_entered=0)
    return [Intracomm(group, process) for process in processes]


def module(world):
    """What stands for `mpi4py.MPI`."""
    return SimpleNamespace(
        **{"SUM": np.add, "MIN": np.minimum, "MAX": np.maximum, "IN_PLACE": None, "BYTE": None},
        **{"Status": Status, "buffer": _bytes, "ANY_SOURCE": ANY, "COMM_WORLD": world},
        Is_initialized=lambda: True,
        Is_finalized=lambda: False,
    )


def _bytes(data):
    data = data[0] if isinstance(data, tuple) else data
    if isinstance(data, np.ndarray):
        return data.reshape(-1, copy=False).view(np.uint8)
    return np.frombuffer(data, np.uint8)


def _match(send, rank, tag):
    return rank in (ANY, send.comm._rank) and tag in (ANY, send.arguments[1])


def _deliver(send, receive):
    (data, tag), room = send.arguments, receive.arguments[0]
    assert len(data) <= len(room), "the message is longer than its receive buffer"
    room[: len(data)] = data
    send.envelope = receive.envelope = send.comm._rank, tag, len(data)
    if send.comm is not receive.comm:
        receive.comm.process.counts.add_message(len(data))
    send.finish()
    receive.finish()


def _barrier(requests):
    pass


def _copy_from(source, requests):
    for request in requests:
        request.arguments[0][...] = source


def _bcast(requests):
    _copy_from(requests[requests[0].arguments[1]].arguments[0], requests)


def _allreduce(requests):
    total, ufunc = requests[0].arguments
    for request in requests[1:]:
        ufunc(total, request.arguments[0], out=total)
    _copy_from(total, requests)


def _exscan(requests):
    running = np.zeros_like(requests[0].arguments[0])
    for request in requests:
        below, own = request.arguments
        below[...] = running
        running += own


def _allgather(requests):
    gathered = requests[0].arguments[0]
    np.concatenate([request.arguments[1] for request in requests], out=gathered)
    _copy_from(gathered, requests)


def _split(requests):
    groups = {}
    for request in sorted(requests, key=lambda request: request.arguments[2]):
        groups.setdefault(request.arguments[1], []).append(request)
    for group in groups.values():
        ends = communicator([request.comm.process for request in group])
        for request, end in zip(group, ends, strict=True):
            request.result = end
