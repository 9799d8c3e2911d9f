"""Hanging faces, baffles, cuts and shells against a naive serial mesh."""

import numpy as np
import pytest

import engpar_mesh as em
from distributed.cases import OPTIONS, rows_of
from distributed.models import SHAPES, Model, normal_of
from distributed.test_properties import check_index_map
from mesh.test_periodic import edges_of
from support.meshes import WAYS
from support.mpi import allgather, size_of


def stages(dm, folder, **options):
    """The mesh, then scattered over the ranks, and then restarted."""
    yield dm
    dm = dm.migrate(dm.graph.owned_ids % 7 % size_of(dm.comm))
    yield dm
    dm.write(folder / "state.pvtu")
    yield em.distribute(folder / "state.pvtu", comm=dm.comm, **options)


def check_faces(comm, dm, model):
    """Returns each held face's key."""
    points, cells = dm.points.data["key"], dm.cells.data["key"].tolist()
    rings = [points[row].tolist() for row in rows_of(dm.connectivity("faces", "points"))]
    keys = [None] * len(dm.faces)
    for cell, faces in zip(cells, rows_of(dm.connectivity("cells", "faces")), strict=True):
        expected = {key[0]: key for key in model.faces if cell in key[1]}
        assert sorted(sorted(rings[face]) for face in faces) == sorted(map(sorted, expected))
        for face in faces:
            keys[face] = expected[frozenset(rings[face])]
    check_index_map(comm, dm.faces, keys)
    check_index_map(comm, dm.points, points.tolist())
    assert dm.faces.n_global == len(model.faces)
    on_faces = rows_of(dm.connectivity("faces", "cells"))
    for face, (side, users) in enumerate(keys):
        users = sorted(users, key=model.cell_ids.__getitem__)
        rows = [cells.index(cell) if cell in cells else -1 for cell in users[:2]]
        found = dm.face_cells[face].tolist()
        assert found == [*rows, -1][:2] or (side in model.sets["gauge"] and found == rows[::-1])
        assert dm.is_boundary[face] == (len(users) == 1)
        everyone = sorted(
            {*users, model.lying.get(side)} & set(cells), key=model.cell_ids.__getitem__
        )
        assert [cells[row] for row in on_faces[face]] == everyone
    return keys, rings


def check_directions(dm, model, keys, rings):
    cells, normals = dm.cells.data["key"], [normal_of(model.lattice[ring]) for ring in rings]
    for face, (left, right) in enumerate(dm.face_cells):
        for cell, sign in ((left, 1), (right, -1)):
            if cell >= 0 and cells[cell] < model.n_highest:
                middle = model.lattice[model.cells[cells[cell]][1]].mean(axis=0)
                assert sign * normals[face] @ (model.lattice[rings[face][0]] - middle) > 0
    for name, listed in model.sets.items():
        signs = {
            f: np.sign(normals[f] @ listed[key[0]])
            for f, key in enumerate(keys)
            if key[0] in listed
        }
        if name in ("front", "back"):
            signs = {face: sign for face, sign in signs.items() if sign > 0}
        assert dict(zip(dm.faces.sets[name], dm.faces.signs[name], strict=True)) == signs
        assert name == "cut" or set(signs.values()) <= {1}


def check_hanging_points(dm, model):
    points, (rows, *link) = dm.points.data["key"], dm.hanging_points
    assert set(points[rows]) == set(points) & set(model.hanging)
    for point, corners in zip(points[rows], rows_of(link), strict=True):
        widest = max(
            np.linalg.norm(np.ptp(model.points[list(one)], axis=0)) for one in model.hanging[point]
        )
        assert min(corners) >= 0
        assert frozenset(points[corners]) in model.hanging[point]
        assert np.linalg.norm(np.ptp(dm.coords[corners], axis=0)) == pytest.approx(widest)


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_the_faces_are_the_models(comm, shared_tmp, shape, seed):
    rng, turn = np.random.default_rng([SHAPES.index(shape), seed]), SHAPES.index(shape) + seed
    model, options = Model(shape, rng), OPTIONS[(seed + 4 * SHAPES.index(shape)) % len(OPTIONS)]
    first = em.distribute(**model.arguments(comm, rng, WAYS[turn % 4]), **options)
    ids = []
    for dm in stages(first, shared_tmp, **options):
        keys, rings = check_faces(comm, dm, model)
        check_directions(dm, model, keys, rings)
        check_hanging_points(dm, model)
        assert em.check_validity(dm.graph)
        ids.append(set().union(*allgather(comm, set(zip(dm.faces.ids, keys, strict=True)))))
    assert ids[0] == ids[1] == ids[2]


@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_graphs_faces_follow(comm, shape, primary):
    rng = np.random.default_rng([7, SHAPES.index(shape)])
    model = Model(shape, rng)
    given = model.arguments(comm, rng, WAYS[2 + SHAPES.index(shape) % 2])
    g = em.from_mesh(**given, primary=primary, edge_types="faces")
    assert em.check_validity(g)
    if primary == "points":
        expected = [model.point_ids[list(side)] for side, _ in model.faces]
    else:
        skins = {side: {cell} for side, cell in model.lying.items()}
        expected = [
            model.cell_ids[list(cells | skins.get(side, set()))] for side, cells in model.faces
        ]
    assert sorted(edges_of(comm, g).values()) == sorted(sorted(pins.tolist()) for pins in expected)
