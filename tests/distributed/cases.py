"""Meshes with fields, the ways to hand them over, and what a naive serial code makes of them."""

import re
from collections import defaultdict
from itertools import groupby

import meshio
import numpy as np

import engpar_mesh as em
import make_meshes
from support.faces import faces_of
from support.meshes import Soup, hold, random_ids
from support.mpi import size_of
from support.paths import ROOT

CORNERS = {"triangle6": 3, "tetra10": 4}
OPTIONS = [
    {},
    {"layers": 2},
    {"primary": "cells"},
    {"primary": "cells", "layers": 0},
    {"primary": "cells", "ghosts_by": "faces"},
    {"primary": "cells", "ghosts_by": "faces", "layers": 2, "edge_types": ["points", "edges"]},
]


def sample(name, rng):
    """A conforming mesh of the unit square or cube, in any order, with some cells mirrored."""
    soup = Soup.of(make_meshes.square(4) if "flat" in name else make_meshes.box(2))
    points, cells = soup.points.tolist(), []
    mirrors = {"tetra": [1, 0, 2, 3], "wedge": [3, 4, 5, 0, 1, 2], "quad": [3, 2, 1, 0]}
    for kind, nodes in (soup.cells[at] for at in rng.permutation(len(soup.cells))):
        if kind in mirrors and rng.random() < 0.3:
            nodes = [nodes[at] for at in mirrors[kind]]
        if "polyhedral" in name and rng.random() < 0.5:
            faces = [face[:: rng.choice([1, -1])] for face in faces_of(kind, nodes)]
            kind, nodes = ("polyhedron", faces)
        if "quadratic" in name and kind in ("triangle", "tetra"):
            ends = [(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)][: 3 * len(nodes) - 6]
            for middle in [
                soup.points[[nodes[a], nodes[b]]].mean(axis=0).tolist() for a, b in ends
            ]:
                points += [middle] * (middle not in points)
                nodes = [*nodes, points.index(middle)]
            kind += str(len(nodes))
        cells.append((kind, nodes))
    return Serial(np.array(points)[:, : 2 if name == "flat" else 3], cells, rng)


def nodes_of(kind, nodes):
    return list(dict.fromkeys(np.concatenate(nodes).tolist())) if kind == "polyhedron" else nodes


def ring_edges(ring):
    return [frozenset(ends) for ends in zip(ring, np.roll(ring, -1).tolist(), strict=True)]


def reference_sides(cell_type, nodes, kind):
    """A cell's "edges" or "faces", as the manual's table has them."""
    if cell_type == "polyhedron":
        edges = {}
        for ends in (
            ends for face in nodes for ends in zip(face, [*face[1:], face[0]], strict=True)
        ):
            edges.setdefault(frozenset(ends), list(ends))
        return nodes if kind == "faces" else list(edges.values())
    manual = (ROOT / "docs" / "distributed.md").read_text()
    row = re.search(rf"^\| `{cell_type.rstrip('0123456789')}` \|(.*)\|(.*)\|$", manual, re.M)
    sides = row[1 if kind == "edges" or "edges" in row[2] else 2].split()
    return [[nodes[int(corner, 16)] for corner in side] for side in sides]


class Serial:
    """Entities go by keys: a point's or cell's row, and the set of a side's corners."""

    def __init__(self, points, cells, rng):
        self.points, self.cells = points, cells
        self.point_ids, self.cell_ids = random_ids(rng, len(points)), random_ids(rng, len(cells))
        self.of_cells = {"points": [nodes_of(*cell) for cell in cells], "faces": [], "edges": []}
        self.rings, self.cells_at = {}, defaultdict(list)
        for kind, nodes in cells:
            shape, corners = kind.rstrip("0123456789"), nodes[: CORNERS.get(kind)]
            is_flat = shape in ("triangle", "quad")
            rings = [*map(list, ring_edges(corners))] if is_flat else faces_of(shape, corners)
            self.rings |= {frozenset(ring): ring for ring in rings}
            self.of_cells["faces"].append([frozenset(ring) for ring in rings])
            self.of_cells["edges"].append({edge for ring in rings for edge in ring_edges(ring)})
        for kind in ("points", "faces"):
            for cell, keys in enumerate(self.of_cells[kind]):
                for key in keys:
                    self.cells_at[key].append(cell)
        self.wall = [key for key in self.rings if not points[list(key), 0].any()]

    def neighbours(self, cells, through):
        return {
            o for cell in cells for key in self.of_cells[through][cell] for o in self.cells_at[key]
        }

    def distribute(self, comm, rng, way, **options):
        """The wall's faces are listed by any one rank, with or without their cells."""
        held = hold(rng, comm, Soup(self.points, [("", n) for n in self.of_cells["points"]]), way)
        listers = rng.integers(size_of(comm), size=len(self.wall))
        if "pieces" not in way:
            self.point_ids, self.cell_ids = np.arange(len(self.points)), np.arange(len(self.cells))
            mesh = held and self.as_meshio(*held, self.wall)
            return em.distribute(mesh, comm=comm, edges=True, **options)
        wall = [
            key
            for key, rank in zip(self.wall, listers, strict=True)
            if comm is None or rank == comm.rank
        ]
        points = list(dict.fromkeys([*held[0], *(point for key in wall for point in key)]))
        ids = {"point_ids": self.point_ids[points], "cell_ids": self.cell_ids[held[1]]}
        mesh = self.as_meshio(points, held[1], wall)
        return em.distribute(mesh, comm=comm, edges=True, **ids, **options)

    def as_meshio(self, points, cells, wall):
        local = np.full(len(self.points), -1)
        local[points] = np.arange(len(points))
        names = {2: "line", 3: "triangle", 4: "quad"}
        listed = [(*self.cells[cell], cell, "odd" * (cell % 2)) for cell in cells]
        listed += [(names[len(key)], self.rings[key], sum(key), "wall") for key in wall]
        blocks, data, sets = [], [], {"odd": [], "wall": []}
        for kind, run in groupby(listed, lambda entry: entry[0]):
            _, rows, values, groups = zip(*run, strict=True)
            nodes = (
                [[local[face] for face in row] for row in rows]
                if kind == "polyhedron"
                else local[np.array(rows)]
            )
            blocks.append((kind, nodes))
            data.append(np.array(values))
            for name, members in sets.items():
                members.append(np.flatnonzero(np.array(groups) == name))
        thirds = np.flatnonzero(np.array(points, int) % 3 == 0)
        point_data = {"key": np.array(points, int)}
        return meshio.Mesh(
            self.points[points], blocks, point_data, {"key": data}, None, {"thirds": thirds}, sets
        )


def rows_of(link):
    return [row.tolist() for row in np.split(link[1], link[0][1:-1])][: len(link[0]) - 1]


def keys_of(dm, kind):
    if kind in ("points", "cells"):
        return getattr(dm, kind).data["key"].tolist()
    points = dm.points.data["key"]
    return [frozenset(points[row].tolist()) for row in rows_of(dm.connectivity(kind, "points"))]
