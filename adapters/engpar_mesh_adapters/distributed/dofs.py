"""Degrees of freedom on a mesh's entities, numbered once across the ranks."""

import numpy as np

from engpar_mesh.graph.layout import Layout, order_ghosts
from engpar_mesh.parallel.arguments import as_array, as_integer, as_integers
from engpar_mesh.parallel.arrays import Array, frozen, offsets_of, row_of_entries, stable_order
from engpar_mesh.parallel.comm import Comm
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.distributed.entities import IndexMap
from engpar_mesh_adapters.model.blocks import Csr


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
        self, comm: Comm, kinds: dict[str, tuple[Layout, Array, Csr]], n_cells: int
    ) -> None:
        """Per kind, in a cell's order: its layout, its counts, and each cell's entities."""
        owned = {kind: counts[: layout.n_owned] for kind, (layout, counts, _) in kinds.items()}
        n_owned = sum(int(counts.sum()) for counts in owned.values())
        first = next_id = comm.span(n_owned)[0]
        counts, first_ids = {}, {}
        ghost_ids, ghost_owners = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for kind, (layout, _, _) in kinds.items():
            counts[kind] = layout.halo.extend(owned[kind])
            first_ids[kind] = layout.halo.extend(next_id + np.cumsum(owned[kind]) - owned[kind])
            next_id += int(owned[kind].sum())
        with comm.together():
            offsets_of(np.array([each.sum() for each in counts.values()], np.int64))
        for kind, (layout, _, _) in kinds.items():
            ghosts = slice(layout.n_owned, None)
            ghost_ids.append(_runs(first_ids[kind][ghosts], counts[kind][ghosts]))
            ghost_owners.append(np.repeat(layout.ghost_owners, counts[kind][ghosts]))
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
            dofs.append(_runs(self.starts[kind][entities], counts[kind][entities]))
        rows = np.concatenate(cells)
        #: Cell `c` has `cell_dofs[offsets[c]:offsets[c + 1]]`: its points', edges', faces' and own.
        self.offsets = frozen(offsets_of(np.bincount(rows, minlength=n_cells)))
        self.cell_dofs = frozen(np.concatenate(dofs, dtype=np.int32)[stable_order(rows)])


def _runs(firsts: Array, lengths: Array) -> Array:
    """So many consecutive numbers from each first."""
    return np.asarray(
        np.repeat(firsts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    )
