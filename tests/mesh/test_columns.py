import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from support.meshes import WAYS, Soup, hold
from support.mpi import allgather

LAYERS = 4


def extruded():
    """Thin layers over a mixed surface, some hexahedra turned on their side, and a cube on top."""
    base = Soup.of(make_meshes.square(3))
    count = len(base.points)
    heights = np.r_[np.arange(LAYERS + 1) * 0.02, 0.4]
    points = np.concatenate([base.points + np.array([0, 0, height]) for height in heights])
    cells, columns = [], []
    for layer in range(LAYERS + 1):
        for column, (kind, nodes) in enumerate(base.cells):
            solid = [node + count * (layer + up) for up in (0, 1) for node in nodes]
            if kind == "quad" and (column + layer) % 2:
                solid = [solid[i] for i in (0, 4, 5, 1, 3, 7, 6, 2)]
            if layer < LAYERS or column == len(base.cells) - 1:
                cells.append(("wedge" if kind == "triangle" else "hexahedron", solid))
                columns.append(column if layer < LAYERS else -1)
    point_columns = [*range(count)] * (LAYERS + 1) + [-1] * count
    return Soup(points, cells), {"points": point_columns, "cells": columns}


def assert_same_grouping(pairs):
    assert len({found for found, _ in pairs}) == len({true for _, true in pairs}) == len(pairs)
    assert all((found == -1) == (true == -1) for found, true in pairs)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("primary", ["points", "cells"])
def test_columns_of_prisms_and_hexahedra(comm, way, primary):
    soup, columns = extruded()
    points, cells = hold(np.random.default_rng(3), comm, soup, way) or ([], [])
    ids = np.array(points, int) * -3 if "pieces" in way else None
    mesh = soup.piece(points, cells).pair
    labels = em.boundary_layer_columns(mesh, comm=comm, primary=primary, point_ids=ids)
    expected = [columns[primary][i] for i in (points if primary == "points" else cells)]
    pairs = set(zip(labels.tolist(), expected, strict=True))
    assert_same_grouping(set().union(*allgather(comm, pairs)))
    g = em.from_mesh(mesh, comm=comm, primary=primary, point_ids=ids, groups=labels)
    assert len(set(np.concatenate(allgather(comm, g.groups)))) == len(set(columns[primary]))


def test_columns_of_quads():
    mesh = make_meshes.cylinder(around=24, layers=4)
    labels = em.boundary_layer_columns(mesh)
    expected = [point % 24 if point < 24 * 5 else -1 for point in range(len(mesh.points))]
    assert_same_grouping(set(zip(labels.tolist(), expected, strict=True)))
    assert set(em.boundary_layer_columns(mesh, min_aspect=50)) == {-1}
    with pytest.raises(em.InputError, match="min_aspect must be a number above 1"):
        em.boundary_layer_columns(mesh, min_aspect=0.5)
