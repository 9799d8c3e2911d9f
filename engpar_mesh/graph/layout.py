"""Which vertices a rank holds: the owned ones, then the ghosts."""

from functools import cached_property

import numpy as np

from engpar_mesh.graph.halo import Halo
from engpar_mesh.parallel.arrays import Array, dense_ranks, frozen, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh.parallel.registry import Registry


class Layout:
    """The local numbering of the vertices, and the plan that links ghosts to owners.

    Building it is collective.
    """

    def __init__(
        self, comm: Comm, owned_ids: Array, index: IdIndex, ghost_ids: Array, ghost_owners: Array
    ) -> None:
        self.comm = comm
        self.n_owned = len(owned_ids)
        self.ids = frozen(np.concatenate([owned_ids, ghost_ids]) if len(ghost_ids) else owned_ids)
        self.owned_ids, self.ghost_ids = self.ids[: self.n_owned], self.ids[self.n_owned :]
        self.ghost_owners = frozen(ghost_owners)
        self.owned_index = index
        #: How many vertices the ranks below own, and how many all do.
        self.first, self.n_global = comm.span(self.n_owned)
        self.starts = comm.starts(self.n_owned)
        self.halo = Halo(comm, index, self.n_owned, ghost_ids, ghost_owners)
        self.registry = Registry(comm, self.ids, self.n_owned, "vertex")

    @cached_property
    def owners(self) -> Array:
        """The owner of each local vertex."""
        here = np.full(self.n_owned, self.comm.rank, np.int32)
        return frozen(np.concatenate([here, self.ghost_owners]))

    @cached_property
    def _ghost_index(self) -> IdIndex:
        return IdIndex(self.ghost_ids)

    def local_index(self, ids: Array) -> Array:
        """The local index of each global id, or -1."""
        found = self.owned_index.find(ids)
        missing = np.flatnonzero(found < 0)
        ghosts = self._ghost_index.find(ids[missing])
        found[missing] = np.where(ghosts < 0, -1, ghosts + self.n_owned)
        return found


def order_ghosts(ids: Array, owners: Array) -> tuple[Array, Array, Array]:
    """The ghosts mentioned, by (owner, id); their owners; and the ghost of each mention."""
    ghosts, mentioned = dense_ranks(ids)
    ghost_owners = np.empty(len(ghosts), np.int32)
    ghost_owners[mentioned] = owners
    order = stable_order(ghost_owners)
    position = np.empty(len(ghosts), np.int32)
    position[order] = np.arange(len(ghosts))
    return ghosts[order], ghost_owners[order], position[mentioned]
