"""A file gives one mesh, by its path or through `read_mesh`."""

import numpy as np
import pytest

import engpar_mesh as em
from distributed.test_restart import add_fields, everything
from files.helpers import SAMPLES
from support import naive
from support.mpi import allgather, rank_of
from support.paths import MESHES

NAMES = ["faults/baffle", "faults/face_zone", "faults/side_sets.e", "faults/surface.inp"]
NAMES += ["faults/periodic.msh", "periodic_sector_1.msh", "solvers/ngon_hdf5.cgns"]


def assert_same_by_both_routes(comm, path):
    mesh = em.read_mesh(path) if rank_of(comm) == 0 else None
    by_path, by_mesh = (
        everything(comm, em.distribute(given, comm=comm, edges=True)) for given in (path, mesh)
    )
    assert by_path == by_mesh
    how = {"comm": comm, "primary": "cells", "edge_types": "faces"}
    by_path, by_mesh = (
        naive.whole_edges(comm, em.from_mesh(given, **how).edges[0]) for given in (path, mesh)
    )
    assert by_path == by_mesh


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("name", NAMES)
def test_read_mesh_carries_the_whole_model(comm, name):
    assert_same_by_both_routes(comm, SAMPLES / name)


def test_a_checkpoint_keeps_its_ids_through_read_mesh(comm, shared_tmp):
    mesh = em.read_mesh(MESHES / "two_part.vtu")
    dm = em.distribute(mesh, comm=comm, point_ids=np.arange(8) * 5 + 1, cell_ids=np.arange(6) + 7)
    add_fields(dm)
    dm.write(shared_tmp / "state.pvtu")
    assert_same_by_both_routes(comm, shared_tmp / "state.pvtu")
    again = em.distribute(em.read_mesh(shared_tmp / "state.pvtu"), comm=comm)
    assert everything(comm, again) == everything(comm, dm)


@pytest.mark.parametrize(("step", "heat"), [({}, 300), ({"step": 0}, 0)])
def test_the_time_step(comm, step, heat):
    dm = em.distribute(SAMPLES / "faults/steps.e", comm=comm, **step)
    data = dm.points.data | dm.cells.data
    assert set(np.concatenate(allgather(comm, data["temp"]))) == {heat}
