"""What changes while a solver runs: ragged data, the load, and the coordinates."""

import numpy as np
import pytest

import engpar_mesh as em
import make_meshes
from distributed.cases import OPTIONS, sample
from distributed.models import periodic_box
from distributed.test_periodic import check_maps
from distributed.test_topology import stages
from support.meshes import random_owners
from support.mpi import allgather, rank_of, size_of

KINDS = ("points", "cells", "faces", "edges")


def particles(ids):
    """From none to three on each entity, which follow from its id."""
    return [[[(id_ % 1009) * 1j, nth] for nth in range(id_ % 4)] for id_ in ids.tolist()]


def ragged(lists):
    values = np.array([value for row in lists for value in row], np.complex64).reshape(-1, 2)
    return em.Ragged(values, np.cumsum([0, *map(len, lists)]))


def lists_of(rows):
    return [row.tolist() for row in rows]


def check_particles(dm):
    for kind in KINDS:
        entities = getattr(dm, kind)
        assert lists_of(entities.data["p"]) == particles(entities.ids)
        assert entities.data["p"].values.dtype == np.complex64
        assert entities.data["none"].values.shape == (0, 2)
        assert len(entities.data["none"]) == len(entities)


@pytest.mark.parametrize("primary", ["points", "cells"])
@pytest.mark.parametrize(
    "name", ["flat", pytest.param("polyhedral", marks=pytest.mark.long_on_ranks)]
)
def test_ragged_data_migrates_reaches_ghosts_and_restarts(comm, shared_tmp, name, primary):
    rng = np.random.default_rng(4)
    dm = sample(name, rng).distribute(comm, rng, "in pieces", primary=primary)
    for entities in (getattr(dm, kind) for kind in KINDS):
        owned = entities.owners == rank_of(comm)
        entities.data["p"] = ragged(particles(np.where(owned, entities.ids, 1)))
        entities.data["none"] = ragged([[]] * len(entities))
    ranks = random_owners(rng, 64, size_of(comm))
    dm = dm.migrate(ranks[dm.graph.owned_ids % 64])
    check_particles(dm)
    dm.write(shared_tmp / "a.pvtu")
    for source in (shared_tmp / "a.pvtu", em.read_mesh(shared_tmp / "a.pvtu")):
        check_particles(em.distribute(source, comm=comm, primary=primary))
    check_particles(em.distribute(shared_tmp / "a.pvtu"))
    ids = {"point_ids": "point_ids", "cell_ids": "cell_ids"}
    check_particles(em.distribute(dm.to_meshio(), comm=comm, primary=primary, **ids))


@pytest.mark.parametrize("kind", KINDS)
def test_ragged_rows_go_to_ghosts_to_owners_and_to_the_root(comm, kind):
    rng, rank = np.random.default_rng(5), rank_of(comm)
    entities = getattr(sample("solid", rng).distribute(comm, rng, "on one rank"), kind)
    rows = ragged(particles(np.where(entities.owners == rank, entities.ids, 1)))
    entities.update_ghosts(rows)
    assert lists_of(rows) == particles(entities.ids)
    root, held = size_of(comm) - 1, allgather(comm, set(entities.ids.tolist()))
    gathered = entities.gather(rows, root)
    if rank == root:
        assert lists_of(gathered) == particles(np.array(sorted(set().union(*held))))
    else:
        assert gathered is None
    holders = em.Ragged(np.full(len(entities), rank), np.arange(len(entities) + 1))
    entities.accumulate(holders)
    assert lists_of(holders) == [
        [rank, *(at for at, its in enumerate(held) if id_ in its and at != rank == owner)]
        for id_, owner in zip(entities.ids, entities.owners, strict=True)
    ]


def test_a_bad_ragged_on_one_rank_raises_on_all(comm):
    dm = em.distribute(make_meshes.square(4), comm=comm, primary="cells")
    good, cut = (ragged(particles(dm.cells.ids)) for _ in range(2))
    cut.values = cut.values[1:]
    faults = [(good[1:], "rows, but needs one per cell"), (cut, "offsets must start at 0 and end")]
    for bad, cause in faults:
        dm.cells.data["p"] = rows = bad if rank_of(comm) == 0 else good
        with pytest.raises(em.InputError, match=cause):
            dm.migrate(dm.cells.owners[: dm.cells.n_owned])
        with pytest.raises(em.InputError, match=cause):
            dm.cells.update_ghosts(rows)
    with pytest.raises(em.InputError, match="only be joined"):
        dm.cells.accumulate(good, "max")


def test_ragged_data_whose_values_were_dropped_is_refused():
    dm = em.distribute(make_meshes.square(4))
    dm.cells.data["p"] = ragged(particles(dm.cells.ids))
    mesh = dm.to_meshio()
    del mesh.field_data["ragged:cells:p"]
    with pytest.raises(em.InputError, match="'ragged:cells:p' no longer fits"):
        em.distribute(mesh)


def loads_of(comm, dm, primary):
    entities = getattr(dm, primary)
    cost = entities.data["cost"][: entities.n_owned]
    assert np.array_equal(dm.graph.vertex_weights, cost)
    loads = np.array(allgather(comm, cost.sum(axis=0)))
    return loads / loads.mean(axis=0)


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_rebalance_waits_for_its_trigger_and_then_aims_below_it(comm, primary):
    dm = em.distribute(make_meshes.square(24), comm=comm, primary=primary)
    entities, rank = getattr(dm, primary), rank_of(comm)
    entities.data["cost"] = np.where(entities.owners == 0, 1.08, 1)
    corners = dm.connectivity("faces", "points")[1]
    assert dm.rebalance(entities.data["cost"]) is dm
    assert dm.connectivity("faces", "points")[1] is corners  # an idle step derives nothing again
    assert loads_of(comm, dm, primary).max() < 1.1
    loads_of(comm, dm.migrate(np.full(entities.n_owned, rank)), primary)
    for cost, options in [(1.08, {"trigger": 1.03}), (2, {}), (2, {"tolerance": 1.01, "seed": 1})]:
        entities.data["cost"] = np.where(entities.owners == 0, cost, 1)
        new = dm.rebalance("cost", **options)
        assert (new is dm) == (size_of(comm) == 1)
        assert loads_of(comm, new, primary).max() <= options.get("tolerance", 1.02) + 1e-12
        assert new.rebalance() is new


def test_rebalance_fills_empty_ranks_and_measures_each_column_against_its_target(comm):
    mesh, size = make_meshes.square(24), size_of(comm)
    dm = em.distribute(mesh, np.zeros(len(mesh.points), int), comm=comm)
    dm.points.data["cost"] = np.column_stack([np.ones(len(dm.points)), 1 + dm.coords[:, 0]])
    targets = np.arange(1, size + 1) * 2 / (size + 1)
    dm = dm.rebalance("cost", targets=targets, priorities={"cells": 1.5})
    assert (loads_of(comm, dm, "points") <= 1.02 * targets[:, None] + 1e-12).all()
    assert dm.rebalance(targets=targets) is dm
    assert (dm.rebalance() is dm) == (size == 1)


def test_rebalance_refuses_bad_arguments_while_it_is_idle(comm):
    dm = em.distribute(make_meshes.square(6), comm=comm)
    ones = np.ones(len(dm.points))
    for weights, options, cause in [
        (ones, {"trigger": 0.1}, "trigger is the highest load"),
        (ones, {"tolerance": "1.02"}, "tolerance is the highest load"),
        ("cost", {}, "no data 'cost'"),
        (np.ones(1000) if rank_of(comm) == 0 else ones, {}, "weights has length 1000"),
        (-ones, {}, "not negative"),
    ]:
        with pytest.raises(em.InputError, match=cause):
            dm.rebalance(weights, **options)
    with pytest.raises(TypeError, match="efort"):
        dm.rebalance(ones, 100, efort="fast")


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[2], OPTIONS[3]])
@pytest.mark.parametrize("name", ["flat", "polyhedral"])
def test_a_moved_mesh_is_the_mesh_made_from_moved_points(comm, shared_tmp, name, options):
    def bent(x):
        return (x + 0.1 * x[:, ::-1] ** 2) * [-2, 1, 3][: x.shape[1]]

    def measured(dm):
        shape, points = dm.geometry(), dm.graph.edges.get("points")
        tables = {
            "points": (dm.points.ids, dm.coords),
            "cells": (dm.cells.ids, np.c_[shape.volumes, shape.cell_centres]),
            "faces": (dm.faces.ids, shape.normals),
            "vertices": (dm.graph.vertex_ids, dm.graph.coords),
        } | ({} if points is None else {"edges": (points.ids, points.coords)})
        own = {
            (kind, id_, column): value
            for kind, (ids, rows) in tables.items()
            for id_, row in zip(ids, rows, strict=True)
            for column, value in enumerate(row)
        }
        return own, {key: value for some in allgather(comm, own) for key, value in some.items()}

    rng = np.random.default_rng(6)
    serial = sample(name, rng)
    dm = serial.distribute(comm, rng, "on one rank", **options)
    before, wall = measured(dm)[0], dm.faces.sets["wall"]
    new = dm.with_coords(bent(dm.coords[: dm.points.n_owned]))
    new.cells.data["new"] = np.zeros(len(new.cells))
    assert (measured(dm)[0], "new" in dm.cells.data) == (before, False)
    assert np.array_equal(new.points.data["key"], dm.points.data["key"])
    assert np.array_equal(new.faces.sets["wall"], wall)
    serial.points = bent(serial.points)
    expected = measured(serial.distribute(comm, rng, "on one rank", **options))[1]
    new.write(shared_tmp / "a.pvtu")
    restarted = em.distribute(shared_tmp / "a.pvtu", comm=comm, **options)
    for one in (new, new.migrate(new.graph.owned_ids % size_of(comm)), restarted):
        own = measured(one)[0]
        assert list(own.values()) == pytest.approx([expected[key] for key in own])


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_periodic_maps_follow_the_points(comm, shared_tmp, primary):
    dm = em.distribute(periodic_box((4, 2, 2)), comm=comm, primary=primary)
    x, y, z = dm.coords.T
    assert np.array_equal(dm.with_coords(dm.coords + 1).periodic_maps, dm.periodic_maps)
    for coords in (1.001 * dm.coords, np.c_[x + 0.3 * y, 2 * y + np.sin(np.pi * x / 2), z]):
        for one in stages(dm.with_coords(coords), shared_tmp, primary=primary):
            check_maps(one)


def test_coordinates_change_only_by_with_coords(comm):
    dm = em.distribute(make_meshes.square(4), comm=comm)
    for error in (AttributeError, em.InputError):
        with pytest.raises(error, match="with_coords"):
            dm.coords = 2 * dm.coords
    with pytest.raises(ValueError, match="read-only"):
        dm.coords[:] = 0
    for bad, cause in [
        (dm.coords[:1], "has length 1"),
        (dm.coords[:, :1], "has 1 columns"),
        (dm.coords + np.nan, "not finite for point 0"),
    ]:
        with pytest.raises(em.InputError, match=cause):
            dm.with_coords(bad if rank_of(comm) == 0 else dm.coords)
    given = 2 * dm.coords
    new = dm.with_coords(given)
    given[:] = 0
    assert np.array_equal(new.coords, 2 * dm.coords)
