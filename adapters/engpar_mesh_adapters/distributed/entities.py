"""An index map as users see it, for a mesh's entities and for degrees of freedom."""

from collections.abc import Iterator, Mapping
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph import fields
from engpar_mesh.graph.halo import PendingExchange
from engpar_mesh.graph.layout import Layout
from engpar_mesh.parallel.arguments import as_integer, as_integers, as_rows
from engpar_mesh.parallel.arrays import Array, frozen
from engpar_mesh.parallel.comm import Reduction
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.parallel.ragged import Column, Ragged, as_column, common_column, concatenate


class IndexMap:
    """Owned rows, then ghosts by owner. Methods are collective unless they say otherwise."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.n_owned, self.n_global = layout.n_owned, layout.n_global

    def __len__(self) -> int:
        return len(self._layout.ids)

    def __repr__(self) -> str:
        counts = f"{self.n_owned} of {self.n_global}, and {len(self) - self.n_owned} ghosts"
        return f"<{type(self).__name__}: {counts}>"

    @property
    def owners(self) -> Array:
        """The rank that owns each row."""
        return self._layout.owners

    def update_ghosts(self, values: Array | Ragged) -> None:
        """Copy the owners' rows to the ghosts, in place. An array goes to neighbours only."""
        if not isinstance(values, Ragged):
            return self._layout.halo.update(values)
        whole = self._layout.halo.extend(self._checked(values, "update_ghosts")[: self.n_owned])
        values.values, values.offsets = whole.values, whole.offsets

    def accumulate(self, values: Array | Ragged, op: Reduction = "sum") -> None:
        """Combine the ghosts' rows into their owners', in place. An array goes to neighbours only.

        Ragged rows are joined end to end: the owner's, and then the ghosts' in rank order.
        """
        halo = self._layout.halo
        if not isinstance(values, Ragged):
            return halo.accumulate(values, op)
        held = self._checked(values, "accumulate", op)
        both = concatenate([held, halo.plan.forward(held[self.n_owned :])])
        rows = np.r_[np.arange(len(self)), halo.shared_rows]
        whole = Ragged.grouped(both.values, np.repeat(rows, both.counts), len(self))
        values.values, values.offsets = whole.values, whole.offsets

    def begin_update_ghosts(self, values: Array) -> PendingExchange:
        """Send the owned rows as they are now; `finish()` writes the ghost rows."""
        return PendingExchange(self._layout.halo, values, None)

    def begin_accumulate(self, values: Array, op: Reduction = "sum") -> PendingExchange:
        """Send the ghost rows as they are now; `finish()` combines them into the owned rows."""
        return PendingExchange(self._layout.halo, values, str(op))

    @overload
    def gather(self, values: Ragged, root: int = 0) -> Ragged | None: ...  # type: ignore[overload-overlap]
    @overload
    def gather(self, values: ArrayLike, root: int = 0) -> Array | None: ...
    def gather(self, values: object, root: int = 0) -> Column | None:
        """The owners' rows in ascending id order on the root, and None elsewhere."""
        if not isinstance(values, Ragged):
            return fields.gather(self._layout, values, root)
        comm, held = self._layout.comm, self._checked(values, "gather")
        with comm.together() as agreed:
            agreed["root"] = root = as_integer(root, "root", 0, comm.size - 1)
        gathered = self._layout.registry.gather(held, root)
        return gathered if comm.rank == root else None

    def _checked(self, values: Ragged, call: str, op: object = "sum") -> Ragged:
        comm, noun = self._layout.comm, self._layout.noun
        with comm.together(f"{call} of a Ragged, by {noun}"):
            if op != "sum":
                raise InputError(f'a Ragged\'s rows can only be joined, by op="sum"; not {op!r}')
            rows = as_column(values, "values", len(self), f"{noun} held")
        return cast(Ragged, common_column(comm, rows, "values"))


class Entities(IndexMap):
    """The points, cells, faces or edges that a rank holds."""

    def __init__(
        self,
        layout: Layout,
        n_interior: int,
        data: dict[str, Any],
        sets: dict[str, Array],
        flipped: dict[str, Array],
    ) -> None:
        super().__init__(layout)
        #: Global ids, which no migration or restart changes.
        self.ids = layout.ids
        #: So many of the first rows are on no other rank.
        self.n_interior = n_interior
        #: By name: an array or `Ragged` with a row per held entity; local indices. Yours to change.
        self.data, self.sets = data, sets
        self._flipped = flipped

    @property
    def signs(self) -> "Signs":
        """By a set's name, +1 or -1 for each member: whether the set points as the entity does."""
        return Signs(self.sets, self._flipped)

    def local_index(self, ids: ArrayLike) -> Array:
        """The rows of global ids, or -1 where absent. Local."""
        return fields.local_index(self._layout.registry.index, ids)

    def contiguous_ids(self) -> Array:
        """A number from 0 for each row, counting the owned ones rank by rank."""
        return np.asarray(self._layout.contiguous_ids())


class Signs(Mapping[str, Array]):
    """They stay with their entities when a set is changed, and a new member's is +1."""

    def __init__(self, sets: dict[str, Array], flipped: dict[str, Array]) -> None:
        self._sets, self._flipped = sets, flipped

    def __getitem__(self, name: str) -> Array:
        is_flipped = np.isin(self._sets[name], self._flipped.get(name, ()))
        return frozen(np.where(is_flipped, -1, 1).astype(np.int8))

    def __setitem__(self, name: str, signs: ArrayLike) -> None:
        members = as_integers(self._sets[name], f"the set {name!r}")
        values = as_rows(signs, "signs", len(members), f"member of {name!r}")
        if values.ndim != 1 or not np.isin(values, (1, -1)).all():
            raise InputError(f"the signs of {name!r} must each be 1 or -1")
        self._flipped[name] = members[values < 0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sets)

    def __len__(self) -> int:
        return len(self._sets)
