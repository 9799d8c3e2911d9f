"""Random mixed meshes, and the ways in which a code may hold one."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from support.mpi import rank_of, size_of

WIDTHS = {
    2: {"triangle": 3, "quad": 4, "triangle6": 6, "quad9": 9, "polygon": 5},
    3: {"tetra": 4, "pyramid": 5, "wedge": 6, "hexahedron": 8, "tetra10": 10, "wedge15": 15},
}
WAYS = ["on one rank", "on every rank", "in pieces", "in overlapping pieces"]


@dataclass
class Soup:
    """A mesh as plain lists: `cells` has a (type, nodes) pair for each cell."""

    points: np.ndarray
    cells: list

    @staticmethod
    def of(mesh):
        cells = [(block.type, nodes) for block in mesh.cells for nodes in block.data.tolist()]
        return Soup(mesh.points, cells)

    @property
    def pair(self):
        """As `from_mesh` takes it, with a block for each run of one type."""
        runs = groupby(self.cells, lambda cell: cell[0])
        return self.points, [(kind, np.array([nodes for _, nodes in run])) for kind, run in runs]

    def piece(self, points, cells):
        local = {point: index for index, point in enumerate(points)}
        kept = [self.cells[cell] for cell in cells]
        return Soup(self.points[points], [(k, [local[n] for n in nodes]) for k, nodes in kept])


def random_soup(rng):
    """Distinct cells on random points. Some cells are collapsed, and some points unused."""
    count = int(rng.integers(15, 40))
    widths = WIDTHS[int(rng.choice([2, 3]))]
    cells = {}
    for kind in rng.choice(list(widths), rng.integers(1, 30)).tolist():
        nodes = (rng.integers(count) + rng.permutation(widths[kind] + 2)[: widths[kind]]) % count
        if rng.random() < 0.15:
            nodes[1] = nodes[0]
        cells[kind, *sorted(nodes.tolist())] = (kind, nodes.tolist())
    return Soup(rng.random((count + 2, 3)), list(cells.values()))


def hexahedra(*sides):
    """The points and cells of a box with so many points along each side."""
    ids = np.arange(np.prod(sides)).reshape(sides)
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    corners = [ids[x:, y:, z:] for z in (0, 1) for x, y in square]
    cells = [corner[: sides[0] - 1, : sides[1] - 1, : sides[2] - 1].ravel() for corner in corners]
    return np.indices(sides, float).reshape(3, -1).T, np.stack(cells, axis=1)


def random_ids(rng, count):
    """Shuffled ids: dense, with gaps, negative, or scattered near 2^62."""
    style = rng.integers(4)
    ids = rng.permutation(count)
    return [ids, 3 * ids + 1, ids - 7, 2**62 - ids * (10**15 + 37)][style]


def random_owners(rng, count, size):
    """Uneven shares, often with a rank left out."""
    shares = rng.random(size) * (rng.random(size) > 0.25) + 1e-9
    return rng.choice(size, count, p=shares / shares.sum())


def hold(rng, comm, soup, way):
    """This rank's points and cells, as indices into the soup; None if it holds nothing.

    Every rank draws the same numbers, so `rng` stays in step.
    """
    rank, size = rank_of(comm), size_of(comm)
    whole = list(range(len(soup.points))), list(range(len(soup.cells)))
    if way == "on every rank":
        return whole
    if way == "on one rank":
        return whole if rng.integers(size) == rank else None
    holds = random_owners(rng, len(soup.cells), size)[:, None] == np.arange(size)
    if way == "in overlapping pieces":
        holds |= rng.random(holds.shape) < 0.3
    used = {node for _, nodes in soup.cells for node in nodes}
    keepers = rng.integers(size, size=len(soup.points))
    local = np.random.default_rng([rank, rng.integers(1000)])
    cells = local.permutation(np.flatnonzero(holds[:, rank])).tolist()
    points = {node for cell in cells for node in soup.cells[cell][1]}
    points |= {point for point in whole[0] if point not in used and keepers[point] == rank}
    return local.permutation(sorted(points)).astype(int).tolist(), cells


def random_graph(seed, size):
    """{vertex: owner}, and two edge types as {edge id: (pins, weight)} with pins close together."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(20, 50))
    ids = random_ids(rng, count)
    owners = np.sort(random_owners(rng, count, size))
    edge_types = []
    for edge_count in rng.integers(1, 30, 2):
        edges = {}
        for edge in random_ids(rng, edge_count).tolist():
            pins = (rng.integers(count) + rng.integers(6, size=rng.integers(1, 5))) % count
            edges[edge] = (ids[pins].tolist(), float(rng.integers(4)) / 2)
        edge_types.append(edges)
    return dict(zip(ids.tolist(), owners.tolist(), strict=True)), edge_types
