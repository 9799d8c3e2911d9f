import shutil
import struct
import tracemalloc

import meshio
import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh, read_share
from engpar_mesh_adapters.model.conversion import to_meshio
from files.helpers import SAMPLES, cell_counts, cell_rows, cell_values, saved, set_sizes, summary
from support.consumers import gmsh_session
from support.mpi import allgather, rank_of, size_of

SETS = ["part3_split_v41a", "part3_ghost_split_v22a"]
SQUARE = """$MeshFormat
2.2 0 8
$EndMeshFormat
$PhysicalNames
2
1 5 "côté gauche"
2 5 "plate"
$EndPhysicalNames
$Nodes
4
40 0 1 0
10 0 0 0
20 1 0 0
30 1 1 0
$EndNodes
$Elements
3
7 1 2 5 1 10 40
8 2 2 5 1 10 20 30
9 2 2 6 2 10 30 40
$EndElements
"""


def test_tags_and_groups_are_kept(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "square.msh", SQUARE))
    assert cell_rows(mesh) == [("line", [1, 0]), ("triangle", [1, 2, 3]), ("triangle", [1, 3, 0])]
    assert mesh.point_data["gmsh:node_tags"].tolist() == [40, 10, 20, 30]
    assert cell_values(mesh, "gmsh:element_tags").tolist() == [8, 9]
    assert cell_values(mesh, "gmsh:physical").tolist() == [5, 6]
    sets = {name: [rows.tolist() for rows in lists] for name, lists in mesh.cell_sets.items()}
    assert sets == {"côté gauche": [[0], []], "plate": [[], [0]], "physical:2:6": [[], [1]]}
    assert mesh.field_data["côté gauche"].tolist() == [5, 1]


def test_views_go_by_tag(tmp_path):
    view = '$NodeData\n1\n"heat"\n1\n0.0\n3\n0\n1\n2\n10 1.5\n40 4.5\n$EndNodeData\n'
    mesh = em.read_mesh(saved(tmp_path, "square.msh", SQUARE + view))
    np.testing.assert_array_equal(mesh.point_data["heat"], [4.5, 1.5, np.nan, np.nan])


@pytest.mark.parametrize("is_binary", [0, 1])
def test_a_view_of_elements_nodes_follows_the_nodes(is_binary, tmp_path):
    """Gmsh writes each node's own coordinates, for tetrahedra and triangles of order 2."""
    path = tmp_path / "box.msh"
    with gmsh_session() as gmsh:
        gmsh.model.occ.addBox(0, 0, 0, 1, 2, 3)
        gmsh.model.occ.synchronize()
        gmsh.option.setNumber("Mesh.MeshSizeMin", 2)
        gmsh.model.mesh.generate(3)
        gmsh.model.mesh.setOrder(2)
        tags, rows = [], []
        for dimension in (2, 3):
            for tag in gmsh.model.mesh.getElements(dimension)[1][0]:
                nodes = gmsh.model.mesh.getElement(tag)[1]
                tags.append(tag)
                rows.append(np.ravel([gmsh.model.mesh.getNode(node)[0] for node in nodes]))
        view, model = gmsh.view.add("place"), gmsh.model.getCurrent()
        gmsh.view.addModelData(view, 0, model, "ElementNodeData", tags, rows, numComponents=3)
        gmsh.option.setNumber("Mesh.Binary", is_binary)
        gmsh.option.setNumber("PostProcessing.Binary", is_binary)
        gmsh.view.write(view, str(path))
    em.write_mesh(tmp_path / "again.msh", em.read_mesh(path))
    for mesh in map(em.read_mesh, (path, tmp_path / "again.msh")):
        assert {"triangle6", "tetra10"} <= {block.type for block in mesh.cells}
        for block, values in zip(mesh.cells, mesh.cell_data["place"], strict=True):
            count = block.data.shape[1] if block.dim > 1 else 0
            np.testing.assert_allclose(values[:, :count], mesh.points[block.data[:, :count]])
            assert np.isnan(values[:, count:]).all()


def test_views_give_their_last_step(tmp_path):
    def view(name, step, rows):
        return f'$NodeData\n1\n"{name}"\n1\n0.0\n3\n{step}\n1\n1\n{rows}\n$EndNodeData\n'

    views = [("heat", 1, "40 3"), ("heat", 0, "20 2"), ("heat", 1, "10 4"), ("fixed", 0, "40 9")]
    path = saved(tmp_path, "square.msh", SQUARE + "".join(view(*one) for one in views))
    last, first = em.read_mesh(path).point_data, em.read_mesh(path, step=0).point_data
    np.testing.assert_array_equal(last["heat"], [3, 4, np.nan, np.nan])
    np.testing.assert_array_equal(first["heat"], [np.nan, np.nan, 2, np.nan])
    assert last["fixed"][0] == first["fixed"][0] == 9
    with pytest.raises(em.MeshFileError, match="step 2"):
        em.read_mesh(path, step=2)


@pytest.mark.parametrize("name", ["disk_twogroups_v22a.msh", "periodic_sparse_v41a.msh"])
def test_lines_may_end_in_cr_alone(name, tmp_path):
    path = saved(tmp_path, name, (SAMPLES / name).read_bytes().replace(b"\n", b"\r"))
    assert summary(em.read_mesh(path)) == summary(em.read_mesh(SAMPLES / name))


def test_a_name_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(em.MeshFileError, match="on line 6 is not UTF-8"):
        em.read_mesh(saved(tmp_path, "square.msh", SQUARE.encode("latin-1")))


@pytest.mark.parametrize(("version", "is_binary"), [(2.2, 0), (2.2, 1), (4.1, 0), (4.1, 1)])
def test_periodic_maps_and_the_signs_of_groups(version, is_binary, tmp_path):
    turn = [[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0]]
    with gmsh_session() as gmsh:
        geometry = gmsh.model.geo
        for x, y in ((0, 0), (1, 0), (0, 1)):
            geometry.addPoint(x, y, 0, 0.4)
        for ends in ((1, 2), (2, 3), (1, 3)):
            geometry.addLine(*ends)
        geometry.addPlaneSurface([geometry.addCurveLoop([1, 2, -3])])
        geometry.addPhysicalGroup(1, [1, -3], name="sides")
        geometry.addPhysicalGroup(2, [1])
        geometry.synchronize()
        gmsh.model.mesh.setPeriodic(1, [3], [1], [*np.ravel(turn), 0, 0, 0, 1])
        gmsh.model.mesh.generate(2)
        gmsh.option.setNumber("Mesh.MshFileVersion", version)
        gmsh.option.setNumber("Mesh.Binary", is_binary)
        gmsh.write(str(tmp_path / "a.msh"))
    mesh = load_mesh(tmp_path / "a.msh")
    assert mesh.periodic.maps.tolist() == [turn]
    copies, originals = mesh.points[mesh.periodic.pairs.T]
    np.testing.assert_allclose(copies, originals[:, [1, 0, 2]], atol=1e-9)
    # The group runs down the y axis and then along the x axis.
    lines = np.concatenate([block.nodes for block in mesh.blocks if block.type == "line"])
    signs = np.where(np.isin(mesh.cell_sets["sides"], mesh.flipped.get("sides", [])), -1, 1)
    np.testing.assert_allclose(signs @ np.diff(mesh.points[lines], axis=1)[:, 0], [1, -1, 0])


@pytest.mark.parametrize("order", "<>")
def test_binary_in_either_byte_order(order, tmp_path):
    nodes = b"".join(struct.pack(order + "i3d", tag, tag, tag**2, 0) for tag in (1, 2, 3))
    data = b"$MeshFormat\n2.2 1 8\n%b\n$EndMeshFormat\n$Nodes\n3\n%b\n$EndNodes\n" % (
        struct.pack(order + "i", 1),
        nodes,
    )
    elements = struct.pack(order + "11i", 2, 2, 0, 1, 1, 2, 3, 2, 3, 2, 1)
    mesh = em.read_mesh(
        saved(tmp_path, "a.msh", data + b"$Elements\n2\n%b\n$EndElements" % elements)
    )
    assert mesh.points.tolist() == [[1, 1, 0], [2, 4, 0], [3, 9, 0]]
    assert cell_rows(mesh) == [("triangle", [0, 1, 2]), ("triangle", [2, 1, 0])]


@pytest.mark.parametrize("name", ["mixed_v22b.msh", "order2inc_v41b.msh", "disk_orphan_v41a.msh"])
def test_agrees_with_meshio_where_that_is_right(name):
    ours, theirs = em.read_mesh(SAMPLES / name), meshio.gmsh.read(SAMPLES / name)
    np.testing.assert_array_equal(ours.points, theirs.points)
    assert cell_rows(ours) == cell_rows(theirs)


def test_version_4_0(tmp_path):
    source = meshio.Mesh(np.eye(3), [("triangle", [[2, 0, 1]])])
    meshio.gmsh.write(tmp_path / "old.msh", source, "4.0", binary=True)
    mesh = em.read_mesh(tmp_path / "old.msh")
    assert (mesh.points.tolist(), cell_rows(mesh)) == (np.eye(3).tolist(), cell_rows(source))


def test_a_cell_in_two_groups_is_one_cell_in_two_sets():
    mesh = em.read_mesh(SAMPLES / "disk_twogroups_v22a.msh")
    assert list(set_sizes(mesh).values()).count(122) == 2


def test_periodic_pairs_with_sparse_tags_stay_in_one_part():
    mesh = em.read_mesh(SAMPLES / "periodic_sparse_v41a.msh")
    copies, originals = mesh.field_data["periodic_pairs"].T
    np.testing.assert_allclose(
        mesh.points[copies] - mesh.points[originals] - [1, 0, 0], 0, atol=1e-9
    )
    assert sorted(copies) == np.flatnonzero(np.isclose(mesh.points[:, 0], 1)).tolist()
    groups = mesh.point_data["periodic_group"]
    assert np.bincount(groups[groups >= 0]).tolist() == [2] * len(copies)
    assert (groups[copies] == groups[originals]).all()
    assert em.from_mesh(mesh, groups="periodic_group").groups.max() >= 0


def test_large_tags_cost_no_memory():
    em.read_mesh(SAMPLES / "disk_orphan_v41a.msh")
    tracemalloc.start()
    mesh = em.read_mesh(SAMPLES / "tags1e8_v41a.msh")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mesh.point_data["gmsh:node_tags"].max() > 10**7
    assert peak < 2e6


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2.2 0 8", "3.0 0 8", "version line '3.0 0 8' is not supported"),
        ("2.2 0 8", "2.2 1 8", "says binary"),
        ("$Nodes\n4", "$Nodes\n4000000000000", "announces 4000000000000 entries"),
        ("$Nodes\n4", "$Nodes\n3", "more than it announces"),
        ("$Elements\n3", "$Elements\n3000000000000", "gives 3000000000000 elements"),
        ("20 1 0 0", "10 1 0 0", "node 10 is listed twice"),
        ("20 1 0 0", "20 1,5 0 0", "'1,5' where a number belongs"),
        ("20 1 0 0", "20 nan 0 0", "not finite"),
        ("10 30 40", "10 30 50", "node 50"),
        ("10 30 40", "10 30", "element 9 has the wrong number"),
        ("9 2 2", "9 200 2", "type 200"),
        ("9 2 2 6 2", "9 2 4 6 2 1 1", "element 8 is in no partition"),
    ],
)
def test_faults_are_named(old, new, cause, tmp_path):
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_mesh(saved(tmp_path, "square.msh", SQUARE.replace(old, new)))


def copy_of_set(stem, folder):
    return [shutil.copy(SAMPLES / f"{stem}_{part}.msh", folder / f"m_{part}.msh") for part in "123"]


@pytest.mark.parametrize("stem", SETS)
@pytest.mark.parametrize("missing", [1, 2])
def test_a_set_with_a_file_missing_is_refused(stem, missing, tmp_path):
    paths = copy_of_set(stem, tmp_path)
    paths[missing].unlink()
    with pytest.raises(em.MeshFileError, match=f"m_{missing + 1}.msh is missing"):
        em.read_mesh(paths[0])


def test_a_file_of_another_run_in_a_set_is_refused(tmp_path):
    paths = copy_of_set(SETS[0], tmp_path)
    shutil.copy(paths[2], paths[1])
    with pytest.raises(em.MeshFileError, match=r"m_2\.msh: this is not partition 2"):
        em.read_mesh(paths[0])


@pytest.mark.parametrize("name", ["part3_v41a.msh", "part3_v22a.msh", "mixed_v22b.msh"])
def test_whole_meshes_with_numbered_names_are_no_set(name, tmp_path):
    paths = [shutil.copy(SAMPLES / name, tmp_path / f"level_{level}.msh") for level in "123"]
    assert read_share(paths[0], 0, 2) is None
    assert cell_counts(em.read_mesh(paths[0]))["tetra"] == 803


@pytest.mark.parametrize("stem", SETS)
def test_a_share_needs_only_its_own_files_and_the_one_named(stem, tmp_path):
    paths = copy_of_set(stem, tmp_path)
    paths[2].write_text("damaged")
    assert cell_values(to_meshio(read_share(paths[0], 1, 3)), "part").tolist() == [1] * 313
    assert read_share(paths[0], 3, 4).blocks == []
    with pytest.raises(em.MeshFileError, match=r"m_3\.msh"):
        read_share(paths[0], 2, 3)


@pytest.mark.parametrize("stem", SETS)
def test_shares_make_the_graph_of_the_whole(stem, comm):
    def cells(g):
        edges = g.edges["cells"]
        rows = np.split(edges.pin_ids, edges.offsets[1:-1])
        return [
            row.tolist()
            for row, owner in zip(rows, edges.owners, strict=False)
            if owner == g._comm.rank
        ]

    path = SAMPLES / f"{stem}_2.msh"
    g, whole = em.from_mesh(path, comm=comm), em.from_mesh(em.read_mesh(path))
    found = [cell for share in allgather(comm, cells(g)) for cell in share]
    assert sorted(found) == sorted(cells(whole))
    np.testing.assert_array_equal(g.coords, whole.coords[g.vertex_ids])
    if size_of(comm) >= 3:
        by_cells = em.from_mesh(path, "part", comm=comm, primary="cells")
        assert by_cells.n_owned == (313 if rank_of(comm) < 3 else 0)
