"""Graphs to partition, and their measures computed with sets and loops."""

from dataclasses import dataclass, field

import numpy as np

import engpar_mesh as em
from support import naive
from support.mpi import allgather, size_of


@dataclass
class Case:
    """A whole graph: vertices 0 to n - 1, and per edge type a list of (pins, weight)."""

    weights: np.ndarray
    edge_types: list = field(default_factory=list)
    is_hypergraph: bool = True

    def build(self, comm, owners=None):
        """The graph, by default in uneven blocks that leave the last of several ranks empty."""
        count, size = len(self.weights), size_of(comm)
        if owners is None:
            owners = (np.linspace(0, 1, count, endpoint=False) ** 2 * max(size - 1, 1)).astype(int)
            owners = np.arange(count) * 3 // max(count, 1) % 2 if size == 2 else owners
        edge_types = [dict(enumerate(edges)) for edges in self.edge_types]
        g = naive.construct(comm, dict(enumerate(owners.tolist())), edge_types, self.is_hypergraph)
        return g.with_weights({"vertices": self.weights[g.owned_ids]})

    def loads(self, parts, nparts):
        loads = {"vertices": np.zeros((nparts, *self.weights.shape[1:]))}
        np.add.at(loads["vertices"], parts, self.weights)
        needed = {(part, vertex) for vertex, part in enumerate(parts)}
        for kind, edges in enumerate(self.edge_types):
            loads[kind] = np.zeros(nparts)
            for pins, weight in edges:
                for part in set(parts[pins]):
                    loads[kind][part] += weight
                    needed |= {(part, pin) for pin in pins}
        loads["vertices+ghosts"] = np.zeros_like(loads["vertices"])
        for part, vertex in needed:
            loads["vertices+ghosts"][part] += self.weights[vertex]
        return loads

    def imbalance(self, parts, nparts, targets=None):
        shares = np.ones(nparts) if targets is None else np.array(targets, float)
        return {
            key: max(
                max(column / (shares / shares.sum() * column.sum())) if column.any() else 1.0
                for column in loads.reshape(nparts, -1).T
            )
            for key, loads in self.loads(parts, nparts).items()
        }

    def volume(self, parts):
        return sum(
            w * (len(set(parts[pins])) - 1) for edges in self.edge_types for pins, w in edges
        )

    def pieces(self, parts, nparts):
        piece_of = {vertex: {vertex} for vertex in range(len(parts))}
        for pins, _ in (edge for edges in self.edge_types for edge in edges):
            for part in set(parts[pins]):
                first, *others = (pin for pin in pins if parts[pin] == part)
                for pin in others:
                    small, large = sorted((piece_of[first], piece_of[pin]), key=len)
                    if small is not large:
                        large |= small
                        piece_of |= dict.fromkeys(small, large)
        members = {id(piece): vertex for vertex, piece in piece_of.items()}
        return np.bincount(parts[list(members.values())], minlength=nparts)

    def check(self, comm, g, result, targets=None):
        """All labels, once the result's claims have been compared with the naive measures."""
        parts = whole(comm, g, result.parts)
        assert parts.min(initial=0) >= 0
        assert parts.max(initial=0) < result.nparts
        imbalance = self.imbalance(parts, result.nparts, targets)
        within = all(imbalance[key] <= limit + 1e-10 for key, limit in result.priorities.items())
        assert result.met == within
        assert (result.reason is None) == within
        assert np.isclose(sum(result.report.volume.values()), self.volume(parts))
        return parts


def whole(comm, g, values):
    """Every rank's rows, in id order."""
    ids, rows = (np.concatenate(allgather(comm, own)) for own in (g.owned_ids, values))
    return rows[np.argsort(ids)]


def quads(columns, rows, first=0):
    """The cells of a grid with so many points."""
    ids = first + np.arange(columns * rows).reshape(rows, columns)
    return np.stack([ids[:-1, :-1], ids[:-1, 1:], ids[1:, 1:], ids[1:, :-1]], -1).reshape(-1, 4)


def grid(columns, rows, weights=None):
    """Points joined by quads."""
    weights = np.ones(columns * rows) if weights is None else np.asarray(weights, float)
    return Case(weights, [[(cell, 1.0) for cell in quads(columns, rows).tolist()]])


def plain_grid(columns, rows):
    """Points joined by the sides of the quads."""
    cells = quads(columns, rows).tolist()
    sides = {tuple(sorted((cell[i - 1], cell[i]))) for cell in cells for i in range(4)}
    return Case(np.ones(columns * rows), [[(list(side), 1.0) for side in sorted(sides)]], False)


def grid_graph(comm, columns, rows, owners=None, **options):
    """The same grid through `from_mesh`, with coordinates."""
    points = np.stack(np.divmod(np.arange(columns * rows), columns)[::-1], 1).astype(float)
    return em.from_mesh((points, [("quad", quads(columns, rows))]), owners, comm=comm, **options)


def random_case(rng, count):
    """Local edges of two types, with repeated and single pins, and zero and float weights."""
    shape = (count, *[2][: rng.integers(2)])
    edge_types = []
    for edge_count in rng.integers(1, 2 * count, 2):
        reaches = [rng.integers(8, size=rng.integers(1, 6)) for _ in range(edge_count)]
        pins = [((rng.integers(count) + reach) % count).tolist() for reach in reaches]
        edge_types.append([(some, rng.integers(5) * 0.3) for some in pins])
    return Case(rng.integers(4, size=shape) * 0.7, edge_types)
