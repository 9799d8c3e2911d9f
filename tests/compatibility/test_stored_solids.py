"""Solids and checkpoints that a release wrote open as the meshes of `solids.py`, node for node."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import engpar_mesh as em
from compatibility import sample, solids
from support.meshes import Soup
from support.mpi import allgather, rank_of

RELEASES = Path(__file__).parent / "releases"
each_release = pytest.mark.parametrize("release", ["25217a3", "01d0b20"])
each_format = pytest.mark.parametrize("suffix", sample.MESH_SUFFIXES)
from_01d0b20 = pytest.mark.parametrize("release", ["01d0b20"])


def places_of(expected, mesh):
    """Where each expected cell is in the mesh, which must have just those, on the same points."""
    assert_array_equal(mesh.points, expected.points)
    wanted, found = Soup.of(expected).cells, Soup.of(mesh).cells
    assert sorted(found) == sorted(wanted)
    return [found.index(cell) for cell in wanted]


def cell_marks(mesh, name):
    """The releases stored a set as the array `set:NAME` in most formats."""
    if name not in mesh.cell_sets:
        return np.concatenate(mesh.cell_data[f"set:{name}"])
    blocks = zip(mesh.cells, mesh.cell_sets[name], strict=True)
    return np.concatenate([np.isin(np.arange(len(block)), rows) for block, rows in blocks])


def point_members(mesh, name):
    if name not in mesh.point_sets:
        return np.flatnonzero(mesh.point_data[f"set:{name}"]).tolist()
    return sorted(mesh.point_sets[name])


def check_data_and_parts(mesh, order):
    assert_array_equal(mesh.point_data["heat"], solids.HEAT)
    for name, expected in [("density", solids.DENSITY), ("part", solids.PARTS)]:
        found = np.concatenate(mesh.cell_data[name])[order]
        assert_array_equal(found[: len(expected)], expected[: len(found)])


@each_release
@each_format
def test_solids_keep_their_nodes_data_sets_and_parts(release, suffix):
    mesh = em.read_mesh(RELEASES / release / f"solids.{suffix}")
    order = places_of(solids.mesh(), mesh)
    check_data_and_parts(mesh, order)
    for name, members in solids.CELL_SETS.items():
        assert np.flatnonzero(cell_marks(mesh, name)[order]).tolist() == members
    if suffix != "msh":  # to which they wrote no sets of points
        assert point_members(mesh, "clamp") == solids.POINT_SETS["clamp"]


@each_release
@each_format
def test_solids_of_second_order_keep_their_nodes(release, suffix):
    mesh = em.read_mesh(RELEASES / release / f"second_order.{suffix}")
    order = places_of(solids.second_order(), mesh)
    assert_array_equal(np.concatenate(mesh.cell_data["part"])[order], solids.PARTS)


@from_01d0b20
def test_an_exodus_file_keeps_its_sets_and_parts(release):
    path = RELEASES / release / "solids.exo"
    mesh = em.read_mesh(path, side_sets=True)
    cells, expected = Soup.of(mesh).cells, Soup.of(solids.mesh()).cells
    assert_array_equal(mesh.points, solids.POINTS)
    assert cells[: solids.N_CELLS] == expected[: solids.N_CELLS]
    check_data_and_parts(mesh, np.arange(solids.N_CELLS))
    floor = [sorted(cells[at][1]) for at in np.flatnonzero(cell_marks(mesh, "floor"))]
    assert sorted(floor) == solids.FACE_SETS["floor"]
    assert point_members(mesh, "clamp") == solids.POINT_SETS["clamp"]
    assert_array_equal(em.read_parts(path, mesh, primary="cells"), solids.PARTS)


@from_01d0b20
def test_a_cell_decomposition(release):
    parts = em.read_parts(RELEASES / release / "cellDecomposition", solids.mesh(), primary="cells")
    assert_array_equal(parts, solids.PARTS)


@from_01d0b20
@pytest.mark.parametrize("primary", ["cells", "points"])
def test_a_checkpoint_keeps_all_four_kinds(comm, release, primary):
    path = RELEASES / release / "checkpoint.pvtu"
    dm = em.distribute(path, comm=comm, primary=primary, edges=True)
    counts = [kind.n_global for kind in (dm.points, dm.cells, dm.faces, dm.edges)]
    assert counts == [len(solids.POINTS), solids.N_CELLS, solids.N_FACES, solids.N_EDGES]

    points = np.array([solids.POINT_IDS.tolist().index(id_) for id_ in dm.points.ids], int)
    assert_array_equal(dm.coords, solids.POINTS[points])
    assert_array_equal(dm.points.data["heat"], solids.HEAT[points])
    assert_array_equal(dm.points.data["shift"], np.float32(dm.coords * [1, 2, 3]), strict=True)
    assert_array_equal(marks(dm.points, "clamp"), np.isin(points, solids.POINT_SETS["clamp"]))

    cells = np.array([solids.CELL_IDS.tolist().index(id_) for id_ in dm.cells.ids], int)
    nodes = [points[row].tolist() for row in solids.rows_of(dm, "cells")]
    expected = Soup.of(solids.mesh()).cells
    assert list(zip(dm.cell_types, nodes, strict=True)) == [expected[cell] for cell in cells]
    assert_allclose(dm.geometry().volumes, solids.VOLUMES[cells])
    assert_array_equal(dm.cells.data["density"], solids.DENSITY[cells])
    stress = dm.cells.ids[:, None, None] * np.array([[1, 1j], [-1j, 2]])
    assert_array_equal(dm.cells.data["stress"], stress, strict=True)
    assert_array_equal(dm.cells.data["is_late"], dm.cells.ids > 30, strict=True)
    for name in ("steel", "foam"):
        assert_array_equal(marks(dm.cells, name), np.isin(cells, solids.CELL_SETS[name]))

    for kind, name, signed, sets in [
        ("faces", "flux", solids.flux, solids.FACE_SETS),
        ("edges", "circulation", solids.circulation, solids.EDGE_SETS),
    ]:
        entities, rows = getattr(dm, kind), solids.rows_of(dm, kind)
        assert_allclose(entities.data[name], [signed(dm.coords[row]) for row in rows], atol=1e-12)
        assert_array_equal(entities.data["written_id"], entities.ids)
        for set_name, members in sets.items():
            is_member = [sorted(points[row].tolist()) in members for row in rows]
            assert marks(entities, set_name).tolist() == is_member
    assert_allclose(dm.faces.data["flux"], dm.geometry().normals @ solids.VELOCITY, atol=1e-12)
    assert_allclose(outflow(dm), 0, atol=1e-12)


@from_01d0b20
def test_a_periodic_checkpoint_keeps_its_pairs_and_flux(comm, release):
    path = RELEASES / release / "periodic_checkpoint.pvtu"
    dm = em.distribute(path, comm=comm, primary="cells", ghosts_by="faces", periodic=True)
    assert_array_equal(dm.coords, solids.STRIP_POINTS[dm.points.ids])
    rows, n_owned = solids.rows_of(dm, "faces"), dm.faces.n_owned
    assert_allclose(dm.faces.data["flux"], [solids.flux(dm.coords[row]) for row in rows])
    pairs = [
        [*sorted(dm.points.ids[rows[face]]), *sorted(dm.points.ids[rows[partner]])]
        for face, partner in enumerate(dm.face_partners[:n_owned])
        if partner >= 0
    ]
    both_ways = [*solids.STRIP_PAIRS.tolist(), *np.roll(solids.STRIP_PAIRS, 2, axis=1).tolist()]
    assert sorted(pair for some in allgather(comm, pairs) for pair in some) == sorted(both_ways)


@pytest.mark.ranks(3)
@from_01d0b20
def test_each_rank_of_a_restart_gets_its_stored_cells(comm, release):
    dm = em.distribute(RELEASES / release / "checkpoint.pvtu", "part", comm=comm, primary="cells")
    owned = dm.cells.ids[: dm.cells.n_owned]
    assert sorted(owned) == sorted(solids.CELL_IDS[rank_of(comm) == solids.PARTS])


def marks(entities, name):
    return np.isin(np.arange(len(entities)), entities.sets[name])


def outflow(dm):
    """From each held cell, when the flux goes from left to right."""
    total = np.zeros(len(dm.cells) + 1)
    for side, sign in zip(dm.face_cells.T, (1, -1), strict=True):
        np.add.at(total, side, sign * dm.faces.data["flux"])
    return total[:-1]
