"""`connectivity="global"` against the same mesh, held whole."""

from itertools import pairwise

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from distributed.models import SHAPES, Model, periodic_box
from distributed.test_restart import everything
from engpar_mesh_adapters.model.conversion import from_meshio
from files.helpers import SAMPLES
from mesh.test_columns import assert_same_grouping, extruded
from support import naive
from support.meshes import hexahedra, random_ids, random_soup
from support.mpi import allgather, rank_of, size_of
from support.simulation import Simulation

GLOBAL = {"connectivity": "global"}


def uneven(rng, comm, count):
    """This rank's run of so many rows. Some ranks get none."""
    cuts = np.sort(rng.integers(-count // 2, count + 1, size_of(comm) - 1).clip(0))
    return np.split(np.arange(count), cuts)[rank_of(comm)]


def sliced(rng, comm, mesh, ids):
    """Runs of the points and of the entries, with their data and sets; and those points' rows."""
    starts = np.cumsum([0, *map(len, mesh.cells)])
    points, entries = uneven(rng, comm, len(mesh.points)), uneven(rng, comm, starts[-1])
    rows = [entries[(entries >= a) & (entries < b)] - a for a, b in pairwise(starts)]

    def kept(per_block):
        return [np.asarray(values)[at] for values, at in zip(per_block, rows, strict=True)]

    def members(own, listed):
        return np.flatnonzero(np.isin(own, listed))

    return meshio.Mesh(
        mesh.points[points],
        [(block.type, ids[block.data[at]]) for block, at in zip(mesh.cells, rows, strict=True)],
        {name: values[points] for name, values in mesh.point_data.items()},
        {name: kept(values) for name, values in mesh.cell_data.items()},
        {
            name: ids[table[rank_of(comm) :: size_of(comm)]]
            for name, table in mesh.field_data.items()
        },
        {name: members(points, listed) for name, listed in mesh.point_sets.items()},
        {name: [*map(members, rows, listed)] for name, listed in mesh.cell_sets.items()},
    ), points


@pytest.mark.parametrize("seed", range(6))
def test_the_graph_is_the_naive_one(comm, seed):
    rng, base = np.random.default_rng(seed), seed % 2
    soup = random_soup(rng)
    count, has_ids = len(soup.points), seed >= 3
    ids = random_ids(rng, count) if has_ids else np.arange(count) + base
    mesh, rows = sliced(rng, comm, meshio.Mesh(*soup.pair), ids)
    weights, owners = rng.random(count), rng.integers(size_of(comm), size=count)
    given = {"point_weights": weights[rows], "point_ids": ids[rows] if has_ids else None}
    if seed % 3:
        given["owners"] = owners[rows]
    else:
        owners = np.concatenate(allgather(comm, np.full(len(rows), rank_of(comm))))
    g = em.from_mesh(mesh, comm=comm, index_base=base, **given, **GLOBAL)
    edges = {at + base: (ids[nodes].tolist(), 1) for at, (_, nodes) in enumerate(soup.cells)}
    naive.assert_graph(g, comm, dict(zip(ids.tolist(), owners.tolist(), strict=True)), [edges])
    held = [ids.tolist().index(one) for one in g.vertex_ids]
    assert g.coords.tolist() == soup.points[held].tolist()
    assert g.vertex_weights.tolist() == weights[held[: g.n_owned]].tolist()


@pytest.mark.parametrize(("base", "dtype"), [(1, np.uint8), (0, np.int64), (1, np.uint64)])
def test_points_that_are_named_by_position(comm, base, dtype):
    """The first rank has cells and no points. The line is a boundary cell."""
    rng, rank, size = np.random.default_rng(base), rank_of(comm), size_of(comm)
    points = np.array([[x, y] for x in range(13) for y in (0.0, 1.0)])
    quads = 2 * rng.permutation(12)[:, None] + [0, 2, 3, 1] + base
    cells = {"quad": quads[:8], "triangle": quads[8:, :3]}
    cell_ids = dict(zip(cells, np.split(random_ids(rng, 12), [8]), strict=True))
    owners = np.sort(rng.integers(size > 1, size, len(points)))
    own = {name: nodes[rank::size].astype(dtype) for name, nodes in cells.items()}
    g = em.from_mesh(
        (points[owners == rank], own | {"line": quads[:1, :2][: rank == size - 1]}),
        comm=comm,
        index_base=base,
        edge_types=["cells", "triangle"],
        cell_ids=np.concatenate([ids[rank::size] for ids in cell_ids.values()]),
        groups=np.flatnonzero(owners == rank) // 2,
        **GLOBAL,
    )
    of_quads, of_triangles = (
        {one: (row, 1) for one, row in zip(cell_ids[name].tolist(), nodes.tolist(), strict=True)}
        for name, nodes in cells.items()
    )
    by_id = dict(enumerate(owners.tolist(), base))
    naive.assert_graph(g, comm, by_id, [of_quads | of_triangles, of_triangles])
    assert g.coords.tolist() == points[g.vertex_ids - base].tolist()
    assert g.groups.tolist() == ((g.owned_ids - base) // 2).tolist()


def test_cells_that_all_stay_leave_the_callers_array_as_it_was(comm):
    """Each rank has a body of its own, so no cell is copied to be sent."""
    nodes = np.array([[0, 1, 2], [1, 3, 2]], np.int32) + 4 * rank_of(comm)
    given, points = nodes.copy(), np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]])
    mesh = points, {"triangle": given}
    g = em.from_mesh(mesh, comm=comm, edge_types=["cells", "triangle"], **GLOBAL)
    assert given.tolist() == nodes.tolist()
    for edges in g.edges.values():
        assert g.vertex_ids[edges.pins].tolist() == nodes.ravel().tolist()


def test_cells_go_to_their_points_without_fetching_them():
    points, boxes = hexahedra(9, 9, 9)
    slices = [(points, {}), (points[:0], {"hexahedron": boxes})]
    simulation = Simulation(2)
    graphs = simulation.run(lambda comm: em.from_mesh(slices[comm.rank], comm=comm, **GLOBAL))
    assert [len(g.edges[0]) for g in graphs] == [len(boxes), 0]
    assert simulation.counts[1].message_bytes < len(points)


@pytest.mark.long_on_ranks
@pytest.mark.parametrize("shape", SHAPES)
def test_the_distributed_mesh_is_that_of_the_whole(comm, shape):
    rng = np.random.default_rng(SHAPES.index(shape))
    model, primary = Model(shape, rng), ["points", "cells"][SHAPES.index(shape) % 2]
    whole = model.as_meshio(range(len(model.points)), range(len(model.cells)), model.entries)
    whole.point_sets = {"thirds": np.arange(0, len(model.points), 3), "none": np.arange(0)}
    how = {"comm": comm, "primary": primary, "edges": True, "cut_faces": "cut"}
    mesh, _ = sliced(rng, comm, whole, np.arange(len(whole.points)))
    dm = em.distribute(mesh, **how, **GLOBAL)
    assert everything(comm, dm) == everything(comm, em.distribute(whole, **how))


def test_shells_and_periodic_pairs_are_found_across_slices(comm):
    box = periodic_box((4, 3))
    whole = meshio.Mesh(
        box.points, [("line", [[0, 1], [0, 19]]), *box.cells], field_data=box.field_data
    )
    whole.point_sets["first"] = np.arange(1)
    mesh, _ = sliced(np.random.default_rng(1), comm, whole, np.arange(20))
    dm = em.distribute(mesh, comm=comm, primary="cells", **GLOBAL)
    assert (dm.cells.n_global, dm.dof_layout(points=1).n_global) == (13, 12)
    assert everything(comm, dm) == everything(
        comm, em.distribute(whole, comm=comm, primary="cells")
    )


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_a_files_slices_get_the_owners_and_ids_of_a_whole_read(comm, primary):
    whole = periodic_box((5, 3))
    mesh, _ = sliced(np.random.default_rng(2), comm, whole, np.arange(24))
    how = {"comm": comm, "primary": primary, "edge_types": "faces", "index_base": 1}
    g, same = (
        em.from_mesh(from_meshio(mesh, is_slice=True), **how),
        em.from_mesh(from_meshio(whole), **how),
    )
    assert g.vertex_ids.tolist() == same.vertex_ids.tolist()
    assert naive.edge_lists(g.edges[0]) == naive.edge_lists(same.edges[0])


def test_polyhedra_name_points_by_any_ids(comm):
    ids = 2**61 + np.arange(4) * 10**12
    cell = [ids[[int(at) for at in face]] for face in naive.FACES["tetra"]]
    points = np.eye(4, 3) if rank_of(comm) == 0 else np.empty((0, 3))
    cells = {"polyhedron": [cell] * (rank_of(comm) == size_of(comm) - 1)}
    dm = em.distribute((points, cells), comm=comm, point_ids=ids[: len(points)], **GLOBAL)
    assert dm.geometry().volumes == pytest.approx([1 / 6] * len(dm.cells))
    assert dm.cells.n_global == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mesh": (np.eye(3), {"triangle": [[0, 1, 99]]})}, "point 99, which no rank's slice has"),
        ({"point_weights": [1, 2]}, "one entry per point"),
        ({"connectivity": "ids"}, "connectivity must be"),
        ({"mesh": "wing.vtu"}, "is for arrays"),
    ],
)
def test_a_bad_slice_raises_on_every_rank(comm, change, cause):
    given = {"mesh": (np.eye(3), {"triangle": [[0, 1, 2]]})} | GLOBAL
    with pytest.raises(em.InputError, match=cause):
        em.from_mesh(**given | (change if rank_of(comm) == size_of(comm) - 1 else {}), comm=comm)


@pytest.mark.parametrize("edge_types", ["cells", "edges"])
@pytest.mark.parametrize("base", [0, 1])
def test_the_points_just_outside_the_ids_are_refused(comm, base, edge_types):
    for wrong in (base - 1, base + 3 * size_of(comm)):
        mesh = np.eye(3), {"triangle": [[1, 2, wrong]]}
        with pytest.raises(em.InputError, match=f"point {wrong}, which no rank's slice has"):
            em.from_mesh(mesh, comm=comm, index_base=base, edge_types=edge_types, **GLOBAL)


@pytest.mark.ranks(2)
def test_point_weights_on_only_some_ranks_are_refused(comm):
    mesh, weights = (np.eye(3), {"triangle": [[0, 1, 2]]}), [1, 2, 3] if comm.rank else None
    with pytest.raises(em.InputError, match="other ranks give 'point_weights'"):
        em.from_mesh(mesh, comm=comm, point_weights=weights, **GLOBAL)


@pytest.mark.ranks(2, 3)
@pytest.mark.parametrize(("name", "count"), [("point", 3), ("cell", 1)])
def test_an_id_on_two_ranks_is_refused(comm, name, count):
    mesh = np.eye(3), {"triangle": [[0, 1, 2]]}
    with pytest.raises(em.InputError, match=f"{name} . is in the slices of both rank 0 and rank 1"):
        em.from_mesh(mesh, comm=comm, **{f"{name}_ids": range(count)}, **GLOBAL)


@pytest.mark.parametrize("primary", ["points", "cells"])
def test_columns_go_by_the_rows_of_the_slice(comm, primary):
    soup, columns = extruded()
    mesh, _ = sliced(
        np.random.default_rng(3), comm, meshio.Mesh(*soup.pair), np.arange(len(soup.points))
    )
    labels = em.boundary_layer_columns(mesh, comm=comm, primary=primary, **GLOBAL)
    everyone = np.concatenate(allgather(comm, labels))
    assert_same_grouping(set(zip(everyone.tolist(), columns[primary], strict=True)))
    g = em.from_mesh(mesh, comm=comm, primary=primary, groups=labels, **GLOBAL)
    assert g.groups[: g.n_owned].tolist() == everyone[g.owned_ids].tolist()


@pytest.mark.parametrize("name", ["hybrid_sets.exo", "solid_shell.exo", "mixed_hdf5.cgns"])
@pytest.mark.long_on_ranks
def test_a_file_that_is_read_in_slices_is_the_whole_mesh(comm, name):
    path, how = SAMPLES / "solvers" / name, {"comm": comm, "primary": "cells"}
    dm, whole = (em.distribute(one, **how, edges=True) for one in (path, em.read_mesh(path)))
    assert everything(comm, dm) == everything(comm, whole)
    assert sorted(dm.graph.owned_ids) == sorted(whole.graph.owned_ids)
    weights = np.arange(dm.cells.n_global)
    g = em.from_mesh(path, cell_weights=weights, **how)
    assert g.vertex_weights.tolist() == g.owned_ids.tolist()
