"""An index map as users see it, for a mesh's entities and for degrees of freedom."""

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph import fields
from engpar_mesh.graph.halo import PendingExchange
from engpar_mesh.graph.layout import Layout
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Reduction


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

    def update_ghosts(self, values: Array) -> None:
        """Copy the owners' rows to the ghosts, in place. Talks to neighbours only."""
        self._layout.halo.update(values)

    def accumulate(self, values: Array, op: Reduction = "sum") -> None:
        """Combine the ghosts' rows into their owners', in place. Talks to neighbours only."""
        self._layout.halo.accumulate(values, op)

    def begin_update_ghosts(self, values: Array) -> PendingExchange:
        """Send the owned rows as they are now; `finish()` writes the ghost rows."""
        return PendingExchange(self._layout.halo, values, None)

    def begin_accumulate(self, values: Array, op: Reduction = "sum") -> PendingExchange:
        """Send the ghost rows as they are now; `finish()` combines them into the owned rows."""
        return PendingExchange(self._layout.halo, values, str(op))

    def gather(self, values: ArrayLike, root: int = 0) -> Array | None:
        """The owners' rows in ascending id order on the root, and None elsewhere."""
        return fields.gather(self._layout, values, root)


class Entities(IndexMap):
    """The points, cells, faces or edges that a rank holds."""

    def __init__(
        self, layout: Layout, n_interior: int, data: dict[str, Array], sets: dict[str, Array]
    ) -> None:
        super().__init__(layout)
        #: Global ids, which no migration or restart changes.
        self.ids = layout.ids
        #: So many of the first rows are on no other rank.
        self.n_interior = n_interior
        #: Arrays with a row per held entity, and local indices by name. Both are yours to change.
        self.data, self.sets = data, sets

    def local_index(self, ids: ArrayLike) -> Array:
        """The rows of global ids, or -1 where absent. Local."""
        return fields.local_index(self._layout.registry.index, ids)

    def contiguous_ids(self) -> Array:
        """A number from 0 for each row, counting the owned ones rank by rank."""
        return np.asarray(self._layout.contiguous_ids())
