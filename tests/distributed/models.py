"""Meshes with hanging faces, baffles, cuts and shells, and their topology by naive serial code."""

from collections import defaultdict
from itertools import groupby, product

import meshio
import numpy as np
from scipy.optimize import nnls

from support.faces import faces_of, volume
from support.meshes import Soup, hold, random_ids
from support.mpi import rank_of, size_of

CELL, SIDE, BOUNDARY = range(3)
SHAPES = ["quad", "triangle", "hexahedron", "tetra"]
CUBE = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
#: A simplex's children, as pairs of its corners whose middles they have.
CHILDREN = {
    "triangle": ["00 01 02", "01 11 12", "02 12 22", "01 12 02"],
    "tetra": [
        *["00 01 02 03", "01 11 12 13", "02 12 22 23", "03 13 23 33"],
        *["01 02 03 13", "01 02 12 13", "02 03 13 23", "02 12 13 23"],
    ],
}


def children(shape, corners):
    if shape in CHILDREN:
        pairs = [[[int(at) for at in pair] for pair in one.split()] for one in CHILDREN[shape]]
        return list(corners[pairs].sum(axis=2) // 2)
    return [(corners + corner) // 2 for corner in corners]


def refined(shape, rng):
    """Cells on whole coordinates, of three sizes. Neighbours may differ by two levels."""
    solid = shape in ("hexahedron", "tetra")
    boxes = [4 * (CUBE[: 8 if solid else 4] + at) for at in ([0, 0, 0], [1, 0, 0], [0, 1, 0])]
    splits = {"triangle": ["012", "023"], "tetra": ["0126", "0236", "0376", "0746", "0456", "0516"]}
    cells = boxes + [np.add(boxes[0], [4, 4, 0])] * (shape != "tetra")
    if shape in splits:
        cells = [box[[int(at) for at in one]] for box in cells for one in splits[shape]]
    for first in (0, len(cells) - 1):
        cells += children(shape, cells.pop(rng.integers(first, len(cells))))
    return cells


def normal_of(corners):
    if len(corners) == 2:
        return np.cross(corners[1] - corners[0], [0, 0, 1])
    return np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) / 2


def shares(corners, place):
    """The weights of the corners whose mean is this place, or None if it is not between them."""
    if (place < corners.min(axis=0)).any() or (place > corners.max(axis=0)).any():
        return None
    weights, miss = nnls(np.vstack([corners.T, np.ones(len(corners))]), np.r_[place, 1.0])
    return weights if miss < 1e-9 else None


class Model:
    """A face is known by its key: the set of its corners, and the set of its cells."""

    def __init__(self, shape, rng):
        corners = refined(shape, rng)
        lattice, nodes = np.unique(np.concatenate(corners), axis=0, return_inverse=True)
        self.lattice = lattice.astype(float)
        self.cells = [(shape, row) for row in nodes.reshape(len(corners), -1).tolist()]
        self.n_highest, self.entries = len(self.cells), []
        rings = {frozenset(ring): ring for cell in self.cells for ring in self.sides(*cell)}
        self.cells_at = self.users()
        self.join_hanging(rings)
        self.add_sets(rings, rng)
        self.add_shells(rings, rng)
        # A bent image, so that quads are neither flat nor parallelograms. Midpoints stay such.
        x, y, z = self.lattice.T
        bend = 0.02 * np.column_stack([x * y, y * z, x * y * (lattice[:, 2].any())])
        self.points = self.lattice + bend * (shape in ("quad", "hexahedron"))
        self.point_ids, self.cell_ids = random_ids(rng, len(x)), random_ids(rng, len(self.cells))
        self.faces = {
            (side, frozenset(cells))
            for side, cells in self.cells_at.items()
            if side not in self.parted
        }
        self.faces |= {
            (side, frozenset([cell])) for side in self.parted for cell in self.cells_at[side]
        }

    def sides(self, shape, nodes):
        """Wound outwards."""
        if shape == "line":
            return [[node] for node in nodes]
        if shape in ("triangle", "quad"):
            step = -1 if normal_of(self.lattice[nodes])[2] < 0 else 1
            return [[a, b][::step] for a, b in zip(nodes, nodes[1:] + nodes[:1], strict=True)]
        step = 1 if volume(self.lattice, shape, nodes) > 0 else -1
        return [face[::step] for face in faces_of(shape, nodes)]

    def users(self, first=0):
        found = defaultdict(list)
        for cell in range(first, len(self.cells)):
            for ring in self.sides(*self.cells[cell]):
                found[frozenset(ring)].append(cell)
        return found

    def join_hanging(self, rings):
        self.tiles, self.hanging = {}, defaultdict(list)
        outer = [side for side, cells in self.cells_at.items() if len(cells) == 1]
        for side in outer:
            corners = self.lattice[rings[side]]
            on = {p for p, place in enumerate(self.lattice) if shares(corners, place) is not None}
            if tiles := [other for other in outer if other != side and other <= on]:
                self.tiles[side] = tiles
                for point in set().union(*tiles) - side:
                    ring = rings[side]
                    edges = zip(ring, ring[1:] + ring[:1], strict=True)
                    lines = [
                        e
                        for e in edges
                        if shares(self.lattice[list(e)], self.lattice[point]) is not None
                    ]
                    self.hanging[point].append(frozenset(lines[0] if lines else side))
        for side, tiles in self.tiles.items():
            cell = self.cells_at.pop(side)[0]
            for tile in tiles:
                self.cells_at[tile].append(cell)

    def add_sets(self, rings, rng):
        """A baffle; and a cut and a gauge, listed any way round. The gauge has a coarse side."""
        inner = [side for side, cells in self.cells_at.items() if len(cells) == 2]
        coarse = list(self.tiles)[rng.integers(len(self.tiles))]
        inner = [
            inner[at] for at in rng.permutation(len(inner)) if inner[at] not in self.tiles[coarse]
        ]
        baffle, cut, gauge = inner[:2], inner[2:4], inner[4:8]
        self.parted = {*baffle, *cut}
        for side in baffle:
            self.entries += [
                (rings[side], BOUNDARY, "front"),
                (rings[side][::-1], BOUNDARY, "back"),
            ]
        for name, sides in (("cut", cut), ("gauge", [*gauge, coarse])):
            self.entries += [(rings[side][:: rng.choice([1, -1])], SIDE, name) for side in sides]
        #: By set: its faces' corners, with the normal that the listing gives.
        self.sets = defaultdict(dict)
        for ring, _, name in self.entries:
            for side in self.tiles.get(frozenset(ring), [frozenset(ring)]):
                self.sets[name][side] = normal_of(self.lattice[ring])

    def add_shells(self, rings, rng):
        """A skin on an outer face, and three fins on one of its edges; in 2-D, beams."""
        outer = [side for side, cells in self.cells_at.items() if len(cells) == 1]
        ring = rings[outer[rng.integers(len(outer))]]
        self.cells.append(({2: "line", 3: "triangle", 4: "quad"}[len(ring)], ring))
        self.lying = {frozenset(ring): self.n_highest}
        for step in (1, 2, 3):
            self.cells.append(
                (
                    "line" if len(ring) == 2 else "triangle",
                    [*ring[: 1 + (len(ring) > 2)], len(self.lattice)],
                )
            )
            self.lattice = np.vstack([self.lattice, [-3, -(step**2), -step * (len(ring) > 2)]])
        self.cells_at |= self.users(self.n_highest)

    def arguments(self, comm, rng, way):
        """For `distribute` or `from_mesh`. Any one rank lists a face, with or without its cells."""
        held = hold(rng, comm, Soup(self.points, self.cells), way)
        listers = rng.integers(size_of(comm), size=len(self.entries))
        given = {"mesh": None, "comm": comm, "cut_faces": ["cut"]}
        if "pieces" not in way:
            self.point_ids, self.cell_ids = np.arange(len(self.points)), np.arange(len(self.cells))
            return given | {"mesh": held and self.as_meshio(*held, self.entries)}
        entries = [
            one for one, rank in zip(self.entries, listers, strict=True) if rank == rank_of(comm)
        ]
        points = list(dict.fromkeys([*held[0], *(point for one in entries for point in one[0])]))
        ids = {"point_ids": self.point_ids[points], "cell_ids": self.cell_ids[held[1]]}
        return given | ids | {"mesh": self.as_meshio(points, held[1], entries)}

    def as_meshio(self, points, cells, entries):
        local, names = np.full(len(self.points), -1), {2: "line", 3: "triangle", 4: "quad"}
        local[points] = np.arange(len(points))
        listed = [(*self.cells[cell], cell, CELL, "") for cell in cells]
        listed += [(names[len(ring)], ring, -1, role, name) for ring, role, name in entries]
        runs = [
            (kind, list(zip(*run, strict=True)))
            for kind, run in groupby(listed, lambda one: one[0])
        ]
        data = {
            "key": [np.array(run[2]) for _, run in runs],
            "engpar_mesh:role": [np.array(run[3]) for _, run in runs],
        }
        return meshio.Mesh(
            self.points[points],
            [(kind, local[np.array(run[1])]) for kind, run in runs],
            {"key": np.array(points, int)},
            data,
            cell_sets={
                name: [np.flatnonzero(np.array(run[4]) == name) for _, run in runs]
                for name in self.sets
            },
        )


def periodic_box(counts):
    """Unit cells, periodic in every direction: a mesh with its pairs of points."""
    sides = [count + 1 for count in counts]
    ids = np.arange(np.prod(sides)).reshape(sides)
    corners = CUBE[: 2 ** len(counts), : len(counts)]
    cells = [[ids[tuple(at + corner)] for corner in corners] for at in product(*map(range, counts))]
    pairs = [
        np.stack([ids.take(-1, a).ravel(), ids.take(0, a).ravel()], 1) for a in range(len(counts))
    ]
    points = np.indices(sides, float).reshape(len(sides), -1).T
    blocks = [("quad" if len(counts) == 2 else "hexahedron", cells)]
    return meshio.Mesh(points, blocks, field_data={"periodic_pairs": np.concatenate(pairs)})
