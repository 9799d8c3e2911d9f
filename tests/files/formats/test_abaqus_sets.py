import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh
from engpar_mesh_adapters.model.mesh import Role
from files.formats.cgns.sids import sids_nodes
from files.helpers import SAMPLES, saved
from files.sets import CUBE, area_vectors, listed, nodes_of

FAULTS = SAMPLES / "faults"
STRIP = """*Node
1, 0, 0
2, 1, 0
3, 2, 0
4, 0, 1
5, 1, 1
6, 2, 1
*Element, type=CPS4, elset=Plate
1, 1, 2, 5, 4
2, 2, 3, 6, 5
"""
TWO_INSTANCES = f"""*Part, name=Strip
{STRIP}*Nset, nset=Left
1, 4
*Surface, name=Bottom
Plate, S1
*End Part
*Assembly, name=All
*Instance, name=A, part=Strip
*End Instance
*Instance, name="B 2", part=Strip
0, 5
*End Instance
*Node
1, 9, 9
*Nset, nset=Handle
1,
*Nset, nset=Ends, instance=a
Left, 3
*Nset, nset=Ends
"B 2".6, All."B 2".left
*Elset, elset=_Top_S3, internal, instance="B 2", generate
1, 2, 1
*Surface, type=ELEMENT, name=Top
_Top_S3, S3
A.2, S3
*Surface, name=Both, combine=UNION
Top, A.Bottom
*Surface, name=Rest, combine=DIFFERENCE
Both, Top
*Surface, type=NODE, name=Ends
A.Left, 1.
*End Assembly
"""
#: The corners of faces S1, S2, ... as the manual lists them.
FACES = {
    "C3D4": ("tetra", "123 142 243 341"),
    "C3D5": ("pyramid", "1234 152 253 354 451"),
    "C3D6": ("wedge", "123 465 1452 2563 3641"),
    "C3D8": ("hexahedron", "1234 5876 1562 2673 3784 4851"),
}


def read(folder, text):
    return load_mesh(saved(folder, "a.inp", text))


def one_element(kind, points):
    lines = [f"{n}, {x}, {y}, {z}" for n, (x, y, z) in enumerate(points, 1)]
    nodes = ", ".join(map(str, range(1, len(points) + 1)))
    return "\n".join(["*Node", *lines, f"*Element, type={kind}, elset=E", f"7, {nodes}", ""])


def test_the_assembly_and_a_part_may_use_one_name():
    mesh = load_mesh(FAULTS / "one_name_twice.inp")
    assert listed(mesh.point_sets) == {"Set-1": [0, 3], "Strip-1.Set-1": [0, 1, 2, 3, 4, 5]}
    assert listed(mesh.cell_sets) == {"Set-1": [0], "Strip-1.Set-1": [0, 1]}


def test_members_that_name_their_instance():
    sets = listed(load_mesh(FAULTS / "assembly_sets.inp").point_sets)
    assert sets == {"Left": [0, 3], "Clamp": [0, 3], "Again": [0, 3]}


def test_the_nodes_of_an_element_set_and_a_surface():
    mesh = load_mesh(FAULTS / "surface.inp")
    assert listed(mesh.point_sets) == {"Held": [0, 1, 3, 4]}
    assert nodes_of(mesh, "Load") == [[2, 5]]
    assert mesh.roles.tolist() == [Role.CELL, Role.CELL, Role.SIDE]
    assert mesh.cell_data["abaqus:element_ids"].tolist() == [1, 2, 2]


def test_assembly_sets_span_instances(tmp_path):
    mesh = read(tmp_path, TWO_INSTANCES)
    assert listed(mesh.point_sets) == {
        "A.Left": [0, 3],
        "B 2.Left": [6, 9],
        "Handle": [],
        "Ends": [0, 2, 3, 6, 9, 11],
        "Ends:surface": [0, 3],
    }
    assert sorted(nodes_of(mesh, "Top")) == [[5, 4], [10, 9], [11, 10]]
    assert nodes_of(mesh, "Rest") == nodes_of(mesh, "A.Bottom") == [[0, 1], [1, 2]]
    assert len(mesh.cell_sets["Both"]) == 5


@pytest.mark.parametrize(("old", "new"), [("A.2, S3", "C.2, S3"), ("instance=a", "instance=C")])
def test_an_unknown_instance_is_refused(tmp_path, old, new):
    with pytest.raises(em.MeshFileError, match=r"lists 'C\.2'|undefined instance 'C'"):
        read(tmp_path, TWO_INSTANCES.replace(old, new))


def test_a_node_may_be_repeated_exactly(tmp_path):
    mesh = read(tmp_path, STRIP + "*Node, nset=Again\n5, 1, 1\n")
    assert (len(mesh.points), listed(mesh.point_sets)) == (6, {"Again": [4]})


def test_a_reference_point_is_not_taken_for_the_only_instances_node(tmp_path):
    text = (FAULTS / "assembly_sets.inp").read_text()
    more = "*Node\n1, 9, 9\n*Nset, nset=RP\n1\n*Nset, nset=Plain\n2, Left\n*End Assembly"
    sets = listed(read(tmp_path, text.replace("*End Assembly", more)).point_sets)
    assert (sets["RP"], sets["Plain"]) == ([], [0, 1, 3])


def test_a_flat_deck_may_still_name_an_instance(tmp_path):
    mesh = read(tmp_path, STRIP + "*Nset, nset=1st, instance=Gone\n2\n*Nset, nset=Both\n1st, 3\n")
    assert listed(mesh.point_sets) == {"1st": [1], "Both": [1, 2]}


@pytest.mark.parametrize("kind", FACES)
def test_a_solids_faces_are_the_manuals_and_point_outwards(tmp_path, kind):
    shape, faces = FACES[kind][0], FACES[kind][1].split()
    points = sids_nodes(shape, 1)
    surfaces = "".join(f"*Surface, name=F{n}\nE, S{n}\n" for n in range(1, len(faces) + 1))
    mesh = read(tmp_path, one_element(kind, points) + surfaces)
    for number, face in enumerate(faces, 1):
        (nodes,), (normal,) = nodes_of(mesh, f"F{number}"), area_vectors(mesh, f"F{number}")
        assert sorted(nodes) == sorted(int(digit) - 1 for digit in face)
        assert (points[nodes].mean(axis=0) - points.mean(axis=0)) @ normal > 0


def test_a_quadratic_face_has_its_middle_nodes(tmp_path):
    points = sids_nodes("tetra", 2)
    (nodes,) = nodes_of(read(tmp_path, one_element("C3D10", points) + "*Surface,name=F\n7,S3"), "F")
    corners = points[nodes[:3]]
    assert points[nodes[3:]] == pytest.approx((corners + np.roll(corners, -1, 0)) / 2)


@pytest.mark.parametrize(
    ("label", "z"), [("SPOS", 1), ("SNEG", -1), ("S2", 1), ("S1", -1), ("", 1)]
)
def test_a_shells_face_is_the_shell_with_a_sign(tmp_path, label, z):
    mesh = read(tmp_path, one_element("S4R", CUBE[:4]) + f"*Surface, name=F\nE, {label}\n")
    assert (mesh.n_cells, area_vectors(mesh, "F")) == (1, [[0, 0, z]])


@pytest.mark.parametrize(
    ("kind", "width", "label", "nodes"),
    [("S4", 4, "E2", [1, 2]), ("S4", 4, "S3", [0, 1]), ("B31", 2, "END2", [1])],
)
def test_edges_and_ends(tmp_path, kind, width, label, nodes):
    mesh = read(tmp_path, one_element(kind, CUBE[:width]) + f"*Surface, name=F\n7, {label}\n")
    assert nodes_of(mesh, "F") == [nodes]


def test_without_a_label_a_surface_has_the_free_sides(tmp_path):
    surfaces = "*Surface,name=Plate\n1,\n*Surface,name=All\n,\n*Surface,name=In\n1,INTERIOR\n"
    mesh = read(tmp_path, STRIP + surfaces)
    assert sorted(nodes_of(mesh, "Plate:surface")) == [[0, 1], [3, 0], [4, 3]]
    assert (len(mesh.cell_sets["All"]), nodes_of(mesh, "In")) == (6, [[1, 4]])


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ("*Surface, name=F\n1, S5", "side 'S5' of CPS4 elements, whose sides are S1, S2"),
        ("*Surface, name=F\nPlat, S1", "lists 'Plat', but no ELSET of that name"),
        ("*Nset, nset=N, elset=Plat", "lists 'Plat'"),
        ("*Surface, name=F, combine=SUM", "COMBINE=SUM"),
    ],
)
def test_faults_are_named(tmp_path, cards, cause):
    with pytest.raises(em.MeshFileError, match=cause):
        read(tmp_path, STRIP + cards)
