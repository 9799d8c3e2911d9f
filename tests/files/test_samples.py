"""Files as users have them give the figures that Gmsh, VTK or their own rows give."""

import json

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh
from files.helpers import SAMPLES, cell_counts, cell_shapes, cell_values, saved, summary
from files.sets import corner_volumes
from support.mpi import allgather

MIXED = {"tetra": 803, "hexahedron": 32, "wedge": 88, "pyramid": 16}
PARTITIONED = [
    "part3_v22a.msh",
    "part3_v41a.msh",
    "part3_ghost_v41b.msh",
    "part3_ghost_v22b.msh",
    "part3_split_v41a_1.msh",
    "part3_split_v41a_3.msh",
    "part3_ghost_split_v22a_1.msh",
    "part3_ghost_split_v22a_2.msh",
]
WHOLE = ["mixed_saveall_v41a.msh", "crlf_mixed.su2", "bom_mixed_v41a.msh", "MIXED.VTK"]
SECOND_ORDER = {"tetra10": 803, "hexahedron20": 32, "wedge15": 88, "pyramid13": 16}
COUNTS = dict.fromkeys([*PARTITIONED, *WHOLE, "mixed_v22b.msh"], (367, MIXED)) | {
    "order2inc_v41b.msh": (1985, SECOND_ORDER),
    "disk_twogroups_v22a.msh": (74, {"triangle": 122}),
    "disk_orphan_v41a.msh": (75, {"triangle": 122}),
    "disk_parametric_v41a.msh": (74, {"triangle": 122}),
    "periodic_sparse_v41a.msh": (98, {"triangle": 162}),
    "tags1e8_v41a.msh": (74, {"triangle": 122}),
    "space.su2": (7, {"quad": 2, "triangle": 1}),
    "CPE4.inp": (4, {"quad": 1}),
    "twoparts.inp": (6, {"triangle": 2}),
    "twopiece.vtu": (6, {"triangle": 2}),
}
REFUSED = {"cut_mixed.su2": "cut off", "cut_mixed_v41a.msh": "cut off"}
REFUSED |= {"empty.inp": "empty", "empty.vtu": "empty", "absent.msh": "No such file"}


@pytest.mark.parametrize("name", COUNTS)
def test_points_and_cells(name, capfd):
    mesh = em.read_mesh(SAMPLES / name)
    assert (len(mesh.points), cell_counts(mesh)) == COUNTS[name]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", PARTITIONED)
def test_a_partitioned_file_has_the_cells_of_the_plain_one(name):
    mesh = em.read_mesh(SAMPLES / name)
    assert np.bincount(cell_values(mesh, "part")).tolist() == [313, 313, 313]
    assert cell_shapes(mesh) == cell_shapes(em.read_mesh(SAMPLES / "mixed_v22b.msh"))


@pytest.mark.parametrize("name", [*WHOLE, "solvers/mixed_hdf5.cgns", "solvers/hybrid_sets.exo"])
def test_solids_have_positive_volumes(name):
    volumes = corner_volumes(load_mesh(SAMPLES / name))
    assert len(volumes) > 400
    assert volumes.min() > 0


def test_su2_takes_each_solid_either_way_round(shared):
    assert corner_volumes(load_mesh(shared / "files/public/MixElemsKnowles.su2")).min() > 0


def test_crlf_leaves_su2_coordinates_alone():
    assert np.abs(em.read_mesh(SAMPLES / "crlf_mixed.su2").points).sum() == pytest.approx(798.1457)


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_on_every_rank(name, comm):
    with pytest.raises(em.MeshFileError, match=f"{name}: .*{REFUSED[name]}"):
        em.from_mesh(SAMPLES / name, comm=comm)


HABITS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text,
    "trailing blanks": lambda text: text.replace(b"\n", b" \t\n") + b"\n\n",
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "indented": lambda text: text.replace(b"\n", b"\n  "),
    "no last newline": lambda text: text.rstrip(),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize(
    "name", ["disk_twogroups_v22a.msh", "periodic_sparse_v41a.msh", "space.su2", "twoparts.inp"]
)
def test_the_way_a_file_is_saved_changes_nothing(name, habit, tmp_path):
    path = saved(
        tmp_path, "Maillé 网格 " + name.upper(), HABITS[habit]((SAMPLES / name).read_bytes())
    )
    assert summary(em.read_mesh(path)) == summary(em.read_mesh(SAMPLES / name))


def test_every_expected_result(shared):
    for name, expected in json.loads((shared / "files/expected.json").read_text()).items():
        path = shared / "files" / name
        if expected["must"] == "refuse" or name.endswith("fichera-mixed.mesh"):
            assert expected["must"] != "read"
            with pytest.raises(em.MeshFileError, match=r"cut off|empty|MFEM.* not supported"):
                em.read_mesh(path)
            continue
        mesh = em.read_mesh(path)
        found = {"must": expected["must"], "points": len(mesh.points), "cells": cell_counts(mesh)}
        if "cells_per_part" in expected:
            found["cells_per_part"] = np.bincount(cell_values(mesh, "part")).tolist()
        if "abs_coordinate_sum" in expected:
            found["abs_coordinate_sum"] = pytest.approx(np.abs(mesh.points).sum(), abs=1e-3)
        assert found == expected, name


@pytest.mark.parametrize(
    ("name", "points", "cells"), [("cube.pvtu", 64, 27), ("lshaped_2.msh", 41, 58)]
)
def test_public_sets_are_read_in_shares(name, points, cells, shared, comm):
    g = em.from_mesh(shared / "files/public" / name, comm=comm)
    assert (g.n_global, g.edges["cells"].n_global) == (points, cells)


def test_public_graphs(shared, comm):
    def sizes(g):
        owned = [e.degrees[e.owners == g._comm.rank].sum() for e in g.edges.values()]
        pins = np.sum(allgather(comm, owned), axis=0).tolist()
        return g.is_hypergraph, g.n_global, [e.n_global for e in g.edges.values()], pins

    def load(name):
        g, parts = em.load_graph(public / "bgd" / name, comm)
        return *sizes(g), np.bincount(np.concatenate(allgather(comm, parts))).tolist()

    public = shared / "files/public"
    assert sizes(em.read_graph(public / "4elt.graph", comm=comm))[:3] == (False, 15606, [45878])
    assert sizes(em.read_graph(public / "ibm01.hgr", comm=comm))[:3] == (True, 12752, [14111])
    assert load("torus") == (True, 16661, [3816, 22043], [66644, 99966], [6046, 2227, 2294, 6094])
    assert load("cube_2.bgd") == (True, 670, [1458], [2680], [166, 166, 166, 172])
    assert load("ring_0.bgd") == (False, 8, [8], [16], [8])
