"""Writing a distributed mesh, and reading it on other ranks."""

import numpy as np
import pytest

import engpar_mesh as em
from distributed.cases import rows_of, sample
from engpar_mesh_adapters.distributed import checkpoint
from files.helpers import snapshot
from support.mpi import allgather, rank_of
from support.paths import MESHES


def add_fields(dm):
    for entities in {dm.points, dm.cells, dm.faces, dm.edges}:
        x = (entities.ids % 1009).astype(float)
        entities.data |= {
            "stress <&>": np.sin(x[:, None, None] + np.eye(2)),
            "part": (x % 3 == 0)[:, None],
            "wave": (x % 2 * np.exp(1j * x)).astype(np.complex64),
            "vtkGhostType": np.where(x % 2, np.nan, -0.0).astype(np.float16),
            "none": np.zeros(len(x), np.uint16),
            "key2": entities.ids.astype(np.int8 if entities is dm.faces else np.uint64),
        }
        entities.sets |= {"sevens": np.flatnonzero(x % 7 == 0), "empty": []}


def everything(comm, dm):
    """By kind and id, all that the owner knows, with data as its bits."""
    found = {}
    for kind in ("points", "cells", "faces", "edges"):
        entities = getattr(dm, kind)
        if kind == "points":
            shape = dm.coords.tolist()
        else:
            shape = [
                dm.points.ids[row].tolist() for row in rows_of(dm.connectivity(kind, "points"))
            ]
        found[kind] = (
            set(entities.sets),
            {n: (v.dtype, v.shape[1:]) for n, v in entities.data.items()},
        )
        for row in range(entities.n_owned):
            data = {name: values[row].tobytes() for name, values in entities.data.items()}
            sets = {name for name, members in entities.sets.items() if row in members}
            found[kind, entities.ids[row]] = (
                shape[row],
                data,
                sets,
                kind == "cells" and dm.cell_types[row],
            )
    return {key: value for part in allgather(comm, found) for key, value in part.items()}


def first_ranks(comm, count):
    """A communicator of so many ranks, and whether this is one of them."""
    if comm is None:
        return None, True
    return comm.Split(comm.rank < count), comm.rank < count


@pytest.mark.ranks(4)
@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize("name", ["flat", "solid quadratic", "polyhedral"])
def test_written_on_three_ranks_it_is_the_same_on_one_two_and_four(comm, shared_tmp, name, primary):
    path, expected, rng = shared_tmp / "state.pvtu", None, np.random.default_rng(1)
    writers, is_writer = first_ranks(comm, 3)
    if is_writer:
        dm = sample(name, rng).distribute(writers, rng, "in pieces", primary=primary)
        dm = dm.migrate(dm.graph.owned_ids % 2 * 2 if name == "flat" else dm.graph.owned_ids % 3)
        add_fields(dm)
        dm.write(path)
        expected = everything(writers, dm)
    expected = allgather(comm, expected)[0]
    for count in (1, 2, 4):
        readers, is_reader = first_ranks(comm, count)
        if is_reader:
            assert (
                everything(readers, em.distribute(path, comm=readers, primary=primary)) == expected
            )


def test_a_set_is_read_back_to_the_same_owners_and_by_read_mesh(comm, shared_tmp):
    dm = em.distribute(MESHES / "plate.vtu", comm=comm)
    dm = dm.migrate(em.partition(dm.graph).parts)
    add_fields(dm)
    dm.write(shared_tmp / "state.pvtu")
    again = em.distribute(shared_tmp / "state.pvtu", "part", comm=comm)
    assert everything(comm, again) == everything(comm, dm)
    assert set(again.graph.owned_ids) == set(dm.graph.owned_ids)
    assert (
        em.read_mesh(shared_tmp / "state.pvtu").points == em.read_mesh(MESHES / "plate.vtu").points
    ).all()


def test_a_write_that_fails_on_one_rank_leaves_the_earlier_set(comm, shared_tmp, monkeypatch):
    dm, path = em.distribute(MESHES / "two_part.vtu", comm=comm), shared_tmp / "state.pvtu"
    dm.write(path)
    before = snapshot(shared_tmp)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    dm.points.data["u"] = np.ones(len(dm.points))
    if rank_of(comm) == max(allgather(comm, rank_of(comm))):
        monkeypatch.setattr(checkpoint, "write_vtu", full_disk)
    with pytest.raises(em.MeshFileError, match="No space left"):
        dm.write(path)
    monkeypatch.undo()
    dm.cells.data["names"] = np.full(len(dm.cells), "steel")
    with pytest.raises(em.MeshFileError, match="'names'"):
        dm.write(path)
    allgather(comm, "the first rank has cleared up")
    assert snapshot(shared_tmp) == before
