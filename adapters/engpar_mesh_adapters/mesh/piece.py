"""What one rank holds of a mesh, with `from_mesh`'s arguments checked against it. All is local."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from engpar_mesh.graph.invariants import check_listed_once
from engpar_mesh.parallel import arguments
from engpar_mesh.parallel.arrays import Array, offsets_of, stable_order, take
from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import incident, topology
from engpar_mesh_adapters.mesh.blocks import CheckedBlock, read_blocks
from engpar_mesh_adapters.mesh.source import Source


@dataclass(frozen=True)
class Request:
    """The arguments of `from_mesh` that describe the mesh in hand."""

    primary: str = "points"
    first_id: int = 0
    owners: object = None
    cell_weights: object = None
    point_weights: object = None
    point_ids: object = None
    cell_ids: object = None
    groups: object = None


@dataclass
class Entities:
    """The points or the cells held."""

    noun: str
    ids: Array
    columns: dict[str, Array] = field(default_factory=dict)


class Cells:
    """The chosen cells in blocks. A block split by node count puts them out of the given order."""

    def __init__(self, source: Source) -> None:
        self.point_count = len(source.points)
        self.blocks: list[CheckedBlock] = []
        positions, self.count = [], 0
        for name, data in (source.cells[block] for block in source.chosen):
            blocks = read_blocks(name, data, self.point_count, source.index_base)
            self.blocks += blocks
            positions += [(self.count, block) for block in blocks]
            self.count += len(data)
        self._positions = None
        if any(block.positions is not None for block in self.blocks):
            self._positions = np.concatenate(
                [
                    start + (np.arange(len(one.nodes)) if one.positions is None else one.positions)
                    for start, one in positions
                ]
            )

    def in_block_order(self, values: Array) -> Array:
        """Per-cell values from the caller's order."""
        return values if self._positions is None else take(values, self._positions)

    def in_given_order(self, values: Array) -> Array:
        """The way back."""
        return values if self._positions is None else take(values, stable_order(self._positions))

    def spans(self) -> Iterator[tuple[CheckedBlock, slice]]:
        """Each block and its rows."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + len(block.nodes))
            start += len(block.nodes)

    def per_block(self, values: list[float] | list[int], dtype: type) -> Array:
        """A value per cell, from one per block."""
        return np.repeat(np.array(values, dtype), [len(block.nodes) for block in self.blocks])

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.per_block([block.width for block in self.blocks], np.int32))

    @cached_property
    def pins(self) -> Array:
        nodes = [np.empty(0, np.int32), *(block.nodes.ravel() for block in self.blocks)]
        return np.concatenate(nodes, dtype=np.int32)

    def reduce(self, ufunc: np.ufunc, per_point: Array) -> Array:
        """Combine each cell's nodes' values."""
        return np.asarray(ufunc.reduceat(take(per_point, self.pins), self.offsets[:-1]))

    def lowest_at_cells(self, labels: Array) -> Array:
        """The lowest label among each cell's points."""
        lowest = [incident.lowest_at_cells(block.nodes, labels) for block in self.blocks]
        return np.concatenate([labels[:0], *lowest])

    def lowest_at_points(self, labels: Array, unused: int) -> Array:
        """The lowest label among each point's cells."""
        labelled = ((block.nodes, labels[span]) for block, span in self.spans())
        return incident.lowest_at_points(labelled, self.point_count, unused)


class Piece:
    """A rank's points and cells, with their ids, weights, owners and groups."""

    def __init__(self, source: Source, request: Request, rank_count: int) -> None:
        if not len(source.points) and not source.chosen:
            # Whatever describes a mesh that is not here is ignored.
            source, request = Source(), Request(request.primary, request.first_id)
        self.source, self._request = source, request
        self.topology = Cells(source)
        self.has_point_ids = request.point_ids is not None
        self.has_cell_ids = request.cell_ids is not None
        self.points = self._entities("point", len(source.points), request.point_ids)
        self.cells = self._entities("cell", self.topology.count, request.cell_ids)
        self.primary = self.points if request.primary == "points" else self.cells
        self.points.columns["coords"] = source.points
        self.points.columns["weights"] = self._weights(self.points, request.point_weights)
        self.cells.columns["weights"] = self._weights(self.cells, request.cell_weights)
        if request.groups is not None:
            groups = self._values(self.primary.noun, request.groups, "groups")
            self.primary.columns["groups"] = arguments.as_ids(groups, "groups")
        #: Whether `owners` come from the other kind of entity, and so cover this piece only.
        self.owners_are_derived = False
        self.owners = None if request.owners is None else self._owners(request.owners, rank_count)

    def _values(self, noun: str, given: object, name: str) -> Array:
        if noun == "point":
            values = self.source.per_point(given, name)
            return arguments.as_rows(values, name, len(self.source.points), "point")
        values = self.source.per_cell(given, name)
        rows = arguments.as_rows(values, name, self.topology.count, "cell, boundary faces aside")
        return self.topology.in_block_order(rows)

    def _entities(self, noun: str, count: int, given: object) -> Entities:
        if given is None:
            ids = np.arange(self._request.first_id, self._request.first_id + count)
            return Entities(noun, ids if noun == "point" else self.topology.in_block_order(ids))
        ids = arguments.as_ids(self._values(noun, given, f"{noun}_ids"), f"{noun}_ids")
        check_listed_once(ids, noun, InputError)
        return Entities(noun, ids)

    def _weights(self, entities: Entities, given: object) -> Array:
        name, values = f"{entities.noun}_weights", None
        if entities is self.cells and isinstance(given, Mapping):
            by_type = type_weights(given)
            kinds = [block.cell_type for block in self.topology.blocks]
            return self.topology.per_block([_weight_of(kind, by_type) for kind in kinds], float)
        if given is not None:
            values = self._values(entities.noun, given, name)
        is_primary = entities is self.primary
        return arguments.as_weights(values, name, entities.ids, entities.noun, is_primary)

    def _owners(self, given: object, rank_count: int) -> Array:
        entities, other = self.points, self.cells
        data, other_data = self.source.point_data, self.source.cell_data
        if self.primary is self.cells:
            entities, other, data, other_data = other, entities, other_data, data
        if isinstance(given, str) and given not in data and given in other_data:
            entities, self.owners_are_derived = other, True
        values = self._values(entities.noun, given, "owners")
        try:
            owners = arguments.as_ranks(values, "owners", entities.ids, entities.noun, rank_count)
        except InputError as error:
            if isinstance(given, str) and values.dtype.kind in "iu" and values.max() >= rank_count:
                raise InputError(
                    f"{error}. {given!r} has more parts than there are ranks; leave out owners to "
                    "read the mesh anyway, and then partition it for these ranks"
                ) from None
            raise
        if not self.owners_are_derived:
            return owners
        if entities is self.points:
            return self.topology.lowest_at_cells(owners)
        return self.topology.lowest_at_points(owners, unused=incident.NOBODY)


def type_weights(given: Mapping[str, object]) -> dict[str, float]:
    """Check weights by cell type."""
    for name in given:
        try:
            topology.shape(name)
        except InputError as error:
            raise InputError(f"cell_weights: {error}") from None
    names = np.array(list(given), str)
    weights = arguments.as_weights(list(given.values()), "cell_weights", names, "type")
    return dict(zip(given, weights.tolist(), strict=True))


def _weight_of(cell_type: str, by_type: dict[str, float]) -> float:
    covering = [weight for name, weight in by_type.items() if topology.is_named(cell_type, name)]
    return by_type.get(cell_type, covering[0] if covering else 1.0)
