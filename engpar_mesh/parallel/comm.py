"""A private communicator that also stands for "no MPI", and errors raised on every rank."""

from __future__ import annotations

import pickle
import re
import sys
import zlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import EngparError, InputError
from engpar_mesh.parallel.job import abort_on_uncaught_exception, check_world
from engpar_mesh.parallel.waiting import wait

if TYPE_CHECKING:
    from mpi4py import MPI

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)
Reduction = Literal["sum", "min", "max"]
UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}

# Bytes. A broadcast that fits needs no second message to follow its length.
_SHORT_MESSAGE = 256
# Marks an exception that `together` has raised on all of its ranks.
_SHARED = "_engpar_mesh_shared"


class Comm:
    """The ranks that share a graph. Every method is collective."""

    def __init__(
        self, private: MPI.Intracomm | None = None, public: MPI.Comm | None = None
    ) -> None:
        self._private = private
        #: The caller's communicator, of which this is the duplicate.
        self.public = public
        self.uses_mpi = private is not None
        self.rank = 0 if private is None else private.Get_rank()
        self.size = 1 if private is None else private.Get_size()
        self._rank_name = f"rank {self.rank}"  # in a group, the rank that the caller knows
        #: How many exchange plans have been built here, which tells their messages apart.
        self.plans_built = 0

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
            if comm != mpi.COMM_SELF:
                check_world(mpi.COMM_WORLD.Get_size())
            if comm.Get_size() > 1:
                abort_on_uncaught_exception()
            wait(comm.Ibarrier())
            private = mpi.Intracomm(comm.Dup())
            private.Set_errhandler(mpi.ERRORS_RETURN)
            comm.Set_attr(_cache_key(), Comm(private, comm))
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

            wait(
                self.mpi.Iallreduce(MPI.IN_PLACE, combined, getattr(MPI, op.upper())),
                size=combined.nbytes,
            )
        return combined

    def total(self, count: int | np.integer[Any]) -> int:
        """The sum of a count over the ranks."""
        return int(self.allreduce(np.int64(count)))

    def any(self, condition: object) -> bool:
        """Whether the condition holds on some rank."""
        return self.total(bool(condition)) > 0

    def sum_below(self, values: ArrayLike) -> Array:
        """An exclusive scan: the sum of a number or an array over the ranks below this one."""
        own = np.array(values, order="C")
        below = np.zeros_like(own)
        if self.size > 1:
            wait(self.mpi.Iexscan(own, below), size=own.nbytes)
        return below if self.rank else np.zeros_like(own)  # MPI leaves the first undefined

    def span(self, count: int | np.integer[Any]) -> tuple[int, int]:
        """Where this rank's share begins when shares lie end to end, and the total."""
        return int(self.sum_below(np.int64(count))), self.total(count)

    def starts(self, count: int | np.integer[Any]) -> Array:
        """Where each rank's share begins, and last the total. Prefer `span` where that will do."""
        counts = np.full(self.size + 1, count, np.int64)
        counts[0] = 0
        if self.size > 1:
            wait(self.mpi.Iallgather(np.array(count, np.int64), counts[1:]))
        return np.cumsum(counts)

    def allgather(self, value: T) -> list[T]:
        """Every rank's value, pickled. Prefer `union`, whose cost does not grow with the ranks."""
        if self.size == 1:
            return [value]
        pickled = pickle.dumps(value)
        starts = self.starts(len(pickled))
        gathered = np.empty(starts[-1], np.uint8)
        wait(
            self.mpi.Iallgatherv(np.frombuffer(pickled, np.uint8), (gathered, np.diff(starts))),
            size=len(gathered),
        )
        return [pickle.loads(piece.data) for piece in np.split(gathered, starts[1:-1])]

    def union(self, items: Iterable[H]) -> dict[H, int]:
        """The items of all ranks, each with the lowest rank that has it, in that order.

        They are pickled, and there is a round for each rank that adds one, so keep them few.
        """
        found: dict[H, int] = {}
        news = list(items)
        while (teller := self.lowest_rank(news)) is not None:
            found |= dict.fromkeys(self.bcast(news, teller), teller)
            news = [] if teller == self.rank else [item for item in news if item not in found]
        return found

    def lowest_rank(self, condition: object) -> int | None:
        """The lowest rank on which the condition holds, if there is one."""
        lowest = int(self.allreduce(self.rank if condition else self.size, "min"))
        return lowest if lowest < self.size else None

    def bcast(self, value: T, root: int = 0) -> T:
        """The root's value. It is pickled, so keep it small."""
        if self.size == 1:
            return value
        pickled = pickle.dumps(value) if self.rank == root else b""
        message = bytearray((len(pickled).to_bytes(8) + pickled).ljust(_SHORT_MESSAGE))
        wait(self.mpi.Ibcast(memoryview(message)[:_SHORT_MESSAGE], root))
        size = 8 + int.from_bytes(message[:8])
        if size > _SHORT_MESSAGE:
            message = message.ljust(size)
            wait(self.mpi.Ibcast(memoryview(message)[_SHORT_MESSAGE:], root), size=size)
        return cast(T, pickle.loads(message[8:size]))

    @contextmanager
    def split(self, color: int, key: int = 0) -> Iterator[Comm]:
        """The ranks that give the same `color`, from 0, by `key` and then rank; freed afterwards.

        The block may communicate within its group only. What a whole group raises, as from its
        own `together`, is then raised on the other groups too. Anything else is raised where it
        arose, at once, because the rest of that group may be waiting for this rank.
        """
        if self.size == 1:
            yield self
            return
        wait(self.mpi.Ibarrier())  # a split can only block, so wait for the late ranks first
        group = Comm(cast("MPI.Intracomm", self.mpi.Split(int(color), int(key))))
        group._rank_name = self._rank_name
        failure = None
        try:
            yield group
        except Exception as error:
            if group.size > 1 and not (isinstance(error, EngparError) or _is_shared(error)):
                raise
            failure = error
        group.mpi.Free()
        with self.together("split"):
            if failure is not None:
                raise failure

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
        digest = zlib.crc32(repr(sorted(claims.items())).encode())
        failed, high, low = self.allreduce([failure is not None, digest, -digest], "max")
        if failed:
            raise self._first_failure(failure) from failure
        if high != -low:
            raise self._disagreement(claims)

    def _first_failure(self, failure: Exception | None) -> Exception:
        culprit = self.lowest_rank(failure is not None)
        assert culprit is not None
        if isinstance(failure, EngparError):
            if not re.match(r"rank \d+: ", str(failure)):
                failure = type(failure)(f"{self._rank_name}: {failure}")
        elif failure is not None:
            failure = _sendable(failure)
            failure.add_note(f"Raised on {self._rank_name}.")
        shared = cast(Exception, self.bcast(failure, culprit))
        vars(shared)[_SHARED] = True
        return shared

    def _disagreement(self, claims: dict[str, str]) -> InputError:
        first = self.bcast(claims)
        rank = self.lowest_rank(claims != first) or 0
        other = self.bcast(claims, rank)
        subject = next(one for one in first | other if first.get(one) != other.get(one))
        return InputError(
            f"ranks disagree on {subject}: rank 0 has {first.get(subject)} and rank {rank} has "
            f"{other.get(subject)}; make the same calls, in the same order and with the same "
            "options, on every rank"
        )


def _is_shared(error: Exception) -> bool:
    return _SHARED in vars(error)


def _sendable(error: Exception) -> Exception:
    """A copy of the error; a user's callback may raise one that does not survive pickling."""
    try:
        return cast(Exception, pickle.loads(pickle.dumps(error)))
    except Exception:
        return EngparError(f"{type(error).__name__}: {error}")


@cache
def _cache_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda _comm, _key, ours: ours.mpi.Free())
