"""Degrees of freedom on a mesh's entities, numbered once across the ranks."""

import numpy as np

from engpar_mesh.graph.layout import Layout, order_ghosts
from engpar_mesh.parallel.arguments import as_array, as_integer, as_integers
from engpar_mesh.parallel.arrays import Array, frozen, offsets_of, row_of_entries, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.directory import Directory
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.distributed.entities import IndexMap
from engpar_mesh_adapters.model.blocks import Csr, ranges


def as_counts(values: object, kind: str, length: int) -> Array:
    """How many each held entity has. Local."""
    if not as_array(values, kind).ndim:
        return np.full(length, as_integer(values, kind))
    counts = as_integers(values, kind, length, f"{kind[:-1]} held").astype(np.int64)
    if counts.min(initial=0) < 0:
        raise InputError(f"{kind} counts degrees of freedom, so it cannot hold {counts.min()}")
    return counts


class DofLayout(IndexMap):
    """The degrees of freedom that a rank holds. An entity's are consecutive, and its owner's."""

    def __init__(
        self,
        comm: Comm,
        kinds: dict[str, tuple[Layout, Array, Csr]],
        n_cells: int,
        classes: dict[str, Array],
    ) -> None:
        """Per kind, in a cell's order: its layout, its counts, and each cell's entities.

        Entities with the same one of `classes`, other than -1, share those of the lowest id.
        """
        copies = {kind: _Copies(kinds[kind][0], labels) for kind, labels in classes.items()}
        owned = {
            kind: counts[: layout.n_owned].copy() for kind, (layout, counts, _) in kinds.items()
        }
        for kind, its in copies.items():
            owned[kind][its.followers[its.followers < len(owned[kind])]] = 0
        n_owned = sum(int(counts.sum()) for counts in owned.values())
        first = next_id = comm.span(n_owned)[0]
        counts, first_ids, holders = {}, {}, {}
        ghost_ids, ghost_owners = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for kind, (layout, _, _) in kinds.items():
            counts[kind], holders[kind] = layout.halo.extend(owned[kind]), layout.owners.copy()
            first_ids[kind] = layout.halo.extend(next_id + np.cumsum(owned[kind]) - owned[kind])
            next_id += int(owned[kind].sum())
            for values in (counts, first_ids, holders) if kind in copies else ():
                copies[kind].follow(values[kind])
        with comm.together():
            offsets_of(np.array([each.sum() for each in counts.values()], np.int64))
        for kind, ranks in holders.items():
            ghosts = np.flatnonzero(ranks != comm.rank)
            ghost_ids.append(ranges(first_ids[kind][ghosts], counts[kind][ghosts]))
            ghost_owners.append(np.repeat(ranks[ghosts], counts[kind][ghosts]))
        ids, owners, _ = order_ghosts(np.concatenate(ghost_ids), np.concatenate(ghost_owners))
        held = np.concatenate([np.arange(first, next_id), ids])
        super().__init__(Layout(comm, held, owners, "degree of freedom"))
        #: Numbers from 0, rank by rank, as PETSc and hypre want them.
        self.global_ids = self._layout.ids
        #: By kind, the first of each held entity's, or -1 if it has none.
        self.starts = {
            kind: frozen(np.where(counts[kind] > 0, self._layout.local_index(ids), np.int32(-1)))
            for kind, ids in first_ids.items()
        }
        cells, dofs = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        for kind, (_, _, (offsets, entities)) in kinds.items():
            cells.append(np.repeat(row_of_entries(offsets), counts[kind][entities]))
            dofs.append(ranges(self.starts[kind][entities], counts[kind][entities]))
        rows = np.concatenate(cells)
        #: Cell `c` has `cell_dofs[offsets[c]:offsets[c + 1]]`: its points', edges', faces' and own.
        self.offsets = frozen(offsets_of(np.bincount(rows, minlength=n_cells)))
        self.cell_dofs = frozen(np.concatenate(dofs, dtype=np.int32)[stable_order(rows)])


class _Copies:
    """The entities that have periodic copies. The lowest id leads each class. All is collective."""

    def __init__(self, layout: Layout, classes: Array) -> None:
        self._rows = np.flatnonzero(classes >= 0)
        self._directory, ids = (
            Directory(layout.comm, classes[self._rows].astype(np.int64)),
            layout.ids[self._rows],
        )
        self._leads = ids == self._directory.combine(ids, "min")
        self.followers = self._rows[~self._leads]

    def follow(self, values: Array) -> None:
        """Give each its leader's value, which is not negative."""
        values[self._rows] = self._directory.combine(
            np.where(self._leads, values[self._rows], -1), "max"
        )
