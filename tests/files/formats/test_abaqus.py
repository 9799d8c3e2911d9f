import numpy as np
import pytest

import engpar_mesh as em
from files.helpers import cell_rows, saved, set_sizes

ASSEMBLY = """*Heading
*Part, name=Plate
*Node, nset=Base
1, 0., 0., 0.
** a comment among the nodes
2, 1., 0., 0.
*NODE
3, 1., 1., 0.
*Element, type=S3, elset=All
5, 1, 2,
   3
*End Part
*Assembly, name=A
*Instance, name=One, part=plate
*End Instance
*Instance, name=Two, part=Plate
0., 0., 2.
0., 0., 0., 0., 0., 1., 90.
*End Instance
*Node
1, 9., 9., 9.
*Nset, nset=Tip, instance=Two, generate
2, 3, 1
*End Assembly
"""


def test_instances_are_placed_and_reference_points_left_out(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.inp", ASSEMBLY))
    turned = [[0, 0, 2], [0, 1, 2], [-1, 1, 2]]
    np.testing.assert_allclose(mesh.points, [[0, 0, 0], [1, 0, 0], [1, 1, 0], *turned], atol=1e-12)
    assert cell_rows(mesh) == [("triangle", [0, 1, 2]), ("triangle", [3, 4, 5])]
    assert set_sizes(mesh) == {"One.All": 1, "Two.All": 1}
    sets = {name: rows.tolist() for name, rows in mesh.point_sets.items()}
    assert sets == {"One.Base": [0, 1], "Two.Base": [3, 4], "Tip": [4, 5]}


@pytest.mark.parametrize(
    ("name", "cell_type", "width"),
    [
        ("CAX4", "quad", 4),
        ("CPS8R", "quad8", 8),
        ("DC3D8", "hexahedron", 8),
        ("c3d4h", "tetra", 4),
        ("C3D5", "pyramid", 5),
        ("C3D15", "wedge15", 15),
        ("SC6R", "wedge", 6),
        ("STRI65", "triangle6", 6),
        ("B33", "line", 2),
    ],
)
def test_element_names(name, cell_type, width, tmp_path):
    saved(tmp_path, "nodes.inp", "*Node\n" + "".join(f"{n}, {n}, 0\n" for n in range(1, width + 1)))
    nodes = ", ".join(map(str, range(1, width + 1)))
    path = saved(
        tmp_path, "a.inp", f"*Include, input=nodes.inp\n*Element, type={name}\n1, {nodes}\n"
    )
    assert cell_rows(em.read_mesh(path)) == [(cell_type, list(range(width)))]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("*End Assembly", "", "cut off"),
        ("type=S3", "type=XYZ4", "type 'XYZ4' is not supported"),
        ("   3\n", "   4\n", "undefined node 4"),
        ("   3\n", "", "not every S3 element has 3 nodes"),
        ("*NODE\n3,", "*NODE\n2,", "node 2 is defined twice"),
        ("*NODE", "*NGEN", r"\*NGEN is not supported"),
        ("*Heading", "*Include, input=a.inp", "include each other"),
        ("*Heading", "*Include, input=b.inp", r"b\.inp: No such file"),
        ("*End Assembly", "*Element, type=S3\n9, 1, 1, 1\n*End Assembly", "outside any instance"),
    ],
)
def test_faults_are_named(old, new, cause, tmp_path):
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_mesh(saved(tmp_path, "a.inp", ASSEMBLY.replace(old, new)))
