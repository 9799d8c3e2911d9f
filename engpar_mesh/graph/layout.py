"""The index map: which entities of one kind a rank holds, who owns them, and their exchange.

A graph has one for its vertices and one for each edge type. A distributed mesh has one for each of
its points, cells, faces and edges, and for each set of degrees of freedom.
"""

from functools import cached_property

import numpy as np

from engpar_mesh.graph.halo import Halo
from engpar_mesh.parallel.arrays import Array, dense_ranks, frozen, stable_order, take
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.registry import Registry


class Layout:
    """Building it is collective. `ghost_owners` is ascending.

    The ghosts are the last rows, unless `ghost_rows` says where they are: a graph's edges keep the
    order that they were given in. `index` may bring an index of the owned rows that exists already.
    """

    def __init__(
        self,
        comm: Comm,
        ids: Array,
        ghost_owners: Array,
        noun: str = "vertex",
        *,
        index: IdIndex | None = None,
        ghost_rows: Array | None = None,
    ) -> None:
        self.comm, self.noun = comm, noun
        self.ids, self.ghost_owners = frozen(ids), frozen(ghost_owners)
        self.n_owned = len(ids) - len(ghost_owners)
        self.ghosts_are_last = ghost_rows is None
        self._ghosts = slice(self.n_owned, None) if ghost_rows is None else ghost_rows
        self._owned = (
            slice(self.n_owned)
            if ghost_rows is None
            else np.delete(np.arange(len(ids)), ghost_rows)
        )
        self.ghost_ids = self.ids[self._ghosts]
        #: How many the ranks below own, and how many all do.
        self.first, self.n_global = comm.span(self.n_owned)
        self.registry = Registry(comm, self.ids, self._owned, noun)
        index = index or self.registry.index
        self.halo = Halo(comm, index, self.n_owned, self.ghost_ids, ghost_owners, ghost_rows, noun)

    @staticmethod
    def of_vertices(
        comm: Comm, owned_ids: Array, index: IdIndex, ghost_ids: Array, ghost_owners: Array
    ) -> "Layout":
        """From the owned ids with their index, and the ghosts as `order_ghosts` gives them."""
        ids = np.concatenate([owned_ids, ghost_ids]) if len(ghost_ids) else owned_ids
        return Layout(comm, ids, ghost_owners, index=index)

    @property
    def owned_ids(self) -> Array:
        return self.ids[self._owned]

    @cached_property
    def owners(self) -> Array:
        """The owner of each row."""
        owners = np.full(len(self.ids), self.comm.rank, np.int32)
        owners[self._ghosts] = self.ghost_owners
        return frozen(owners)

    def local_index(self, ids: Array) -> Array:
        """The row of each global id, or -1."""
        return self.registry.index.find(ids)

    def find_owners(self, ids: Array) -> Array:
        """The owner of any ids, held here or not; -1 for one that nobody has. Collective."""
        rows = self.local_index(ids)
        absent = np.flatnonzero(rows < 0)
        owners = take(self.owners, rows) if len(self.ids) else np.empty(len(ids), np.int32)
        if self.comm.any(len(absent)):
            owners[absent] = self.registry.directory.find(ids[absent])
        return owners

    def contiguous_ids(self) -> Array:
        """A number from 0 for each row, counting the owned ones rank by rank. Collective."""
        numbers = np.empty(len(self.ids), np.int64)
        numbers[self._owned] = np.arange(self.first, self.first + self.n_owned)
        numbers[self._ghosts] = self.halo.of_ghosts(numbers)
        return numbers


def order_ghosts(ids: Array, owners: Array) -> tuple[Array, Array, Array]:
    """The ghosts mentioned, by (owner, id); their owners; and the ghost of each mention."""
    ghosts, mentioned = dense_ranks(ids)
    ghost_owners = np.empty(len(ghosts), np.int32)
    ghost_owners[mentioned] = owners
    order = stable_order(ghost_owners)
    position = np.empty(len(ghosts), np.int32)
    position[order] = np.arange(len(ghosts))
    return ghosts[order], ghost_owners[order], position[mentioned]
