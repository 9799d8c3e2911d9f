"""A private communicator that also stands for "no MPI", and errors raised on every rank."""

from __future__ import annotations

import pickle
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import EngparError, InputError
from engpar_mesh.parallel.waiting import wait

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")
Reduction = Literal["sum", "min", "max"]
UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Comm:
    """The ranks that share a graph. Every method is collective."""

    def __init__(self, private: MPI.Intracomm | None = None) -> None:
        self._private = private
        self.uses_mpi = private is not None
        self.rank = 0 if private is None else private.Get_rank()
        self.size = 1 if private is None else private.Get_size()

    @staticmethod
    def of(comm: MPI.Comm | Comm | None) -> Comm:
        """Wrap the caller's communicator.

        One duplicate is cached on it and freed with it, so graphs need no collective destructor
        and our messages never meet the caller's.
        """
        if comm is None:
            return Comm()
        if isinstance(comm, Comm):
            return comm
        mpi = sys.modules.get("mpi4py.MPI")
        if mpi is None or not isinstance(comm, mpi.Comm):
            raise InputError(
                f"comm must be an mpi4py communicator or None, not a {type(comm).__name__}"
            )
        if not comm or comm.Is_inter():
            raise InputError("comm must be an intracommunicator that this rank belongs to")
        if comm.Get_attr(_cache_key()) is None:
            wait(comm.Ibarrier())
            private = mpi.Intracomm(comm.Dup())
            private.Set_errhandler(mpi.ERRORS_RETURN)
            comm.Set_attr(_cache_key(), Comm(private))
        return cast(Comm, comm.Get_attr(_cache_key()))

    @property
    def mpi(self) -> MPI.Intracomm:
        """The duplicate itself. Only for more than one rank."""
        if not self._private:
            raise InputError("the graph's communicator has been freed; free it after the graph")
        return self._private

    def allreduce(self, values: ArrayLike, op: Reduction = "sum") -> Array:
        """Combine a number or an array, whose shape and dtype must match on all ranks."""
        combined = np.array(values, order="C")
        if self.size > 1:
            from mpi4py import MPI

            wait(self.mpi.Iallreduce(MPI.IN_PLACE, combined, getattr(MPI, op.upper())))
        return combined

    def total(self, count: int | np.integer[Any]) -> int:
        """The sum of a count over the ranks."""
        return int(self.allreduce(np.int64(count)))

    def any(self, condition: object) -> bool:
        """Whether the condition holds on some rank."""
        return self.total(bool(condition)) > 0

    def starts(self, count: int | np.integer[Any]) -> Array:
        """Where each rank's share begins when shares lie end to end, and last the total."""
        return np.cumsum([0, *self.allgather(int(count))], dtype=np.int64)

    def allgather(self, value: T) -> list[T]:
        """Every rank's value. It is pickled, so keep it small."""
        if self.size == 1:
            return [value]
        pickled = pickle.dumps(value)
        sizes = np.empty(self.size, np.int64)
        wait(self.mpi.Iallgather(np.array(len(pickled), np.int64), sizes))
        gathered = np.empty(sizes.sum(), np.uint8)
        wait(self.mpi.Iallgatherv(np.frombuffer(pickled, np.uint8), (gathered, sizes)))
        return [pickle.loads(piece.data) for piece in np.split(gathered, np.cumsum(sizes)[:-1])]

    def bcast(self, value: T, root: int = 0) -> T:
        """The root's value. It is pickled, so keep it small."""
        if self.size == 1:
            return value
        pickled = bytearray(pickle.dumps(value) if self.rank == root else b"")
        size = np.array(len(pickled), np.int64)
        wait(self.mpi.Ibcast(size, root))
        pickled = pickled or bytearray(int(size))
        wait(self.mpi.Ibcast(pickled, root))
        return cast(T, pickle.loads(pickled))

    @contextmanager
    def together(self, call: str = "") -> Iterator[dict[str, object]]:
        """Run local work, then raise any rank's exception on every rank.

        The block must not communicate. Ranks must agree on `call`, and on the `repr` of whatever
        they put in the dict that is yielded.
        """
        agreed: dict[str, object] = {"which call comes next": call}
        failure = None
        try:
            yield agreed
        except Exception as error:
            if self.size == 1 and not (self.uses_mpi and isinstance(error, EngparError)):
                raise
            failure = error
        if self.size == 1 and failure is None:
            return
        claims = {subject: repr(value) for subject, value in agreed.items()}
        digest = zlib.crc32(repr(claims).encode())
        failed, high, low = self.allreduce([failure is not None, digest, -digest], "max")
        if failed:
            raise self._first_failure(failure) from failure
        if high != -low:
            raise _disagreement(self.allgather(claims))

    def _first_failure(self, failure: Exception | None) -> Exception:
        culprit = int(self.allreduce(self.size if failure is None else self.rank, "min"))
        if isinstance(failure, EngparError):
            failure = type(failure)(f"rank {self.rank}: {failure}")
        elif failure is not None:
            failure = _sendable(failure)
            failure.add_note(f"Raised on rank {self.rank}.")
        return cast(Exception, self.bcast(failure, culprit))


def _sendable(error: Exception) -> Exception:
    """A copy of the error; a user's callback may raise one that does not survive pickling."""
    try:
        return cast(Exception, pickle.loads(pickle.dumps(error)))
    except Exception:
        return EngparError(f"{type(error).__name__}: {error}")


def _disagreement(claims: list[dict[str, str]]) -> InputError:
    rank, subject = next(
        (rank, subject)
        for rank, claim in enumerate(claims)
        for subject in claims[0] | claim
        if claim.get(subject) != claims[0].get(subject)
    )
    return InputError(
        f"ranks disagree on {subject}: rank 0 has {claims[0].get(subject)} and rank {rank} has "
        f"{claims[rank].get(subject)}; make the same calls, in the same order and with the same "
        "options, on every rank"
    )


@cache
def _cache_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda _comm, _key, ours: ours.mpi.Free())
