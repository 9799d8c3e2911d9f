"""Names, line ends and telling formats apart; and the sets of the smaller text formats."""

import gzip

import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh
from engpar_mesh_adapters.model.mesh import Role
from files.helpers import SAMPLES, cell_counts, saved, summary
from files.sets import corner_volumes, listed

FACET = "facet normal 0 0 1\nouter loop\n{}endloop\nendfacet\n"
FACETS = [
    FACET.format("".join(f"vertex {x} {y} {z}\n" for x, y in ("00", "10", "01"))) for z in "01"
]
#: Each has a COMMENT, and a set called NAME.
TEXTS = {
    "a.inp": """*Heading\nCOMMENT\n** COMMENT\n*Node\n1,0,0\n2,1,0\n3,0,1\n*Material, name=COMMENT
*Element, type=CPS3, elset=NAME\n1,1,2,3\n""",
    "a.su2": """% COMMENT\nNDIME= 2\nNELEM= 1\n5 0 1 2\nNPOIN= 3\n0 0\n1 0\n0 1\nNMARK= 1
MARKER_TAG= NAME\nMARKER_ELEMS= 1\n3 0 1\n""",
    "a.mdpa": """/* COMMENT\n*/\nBegin Nodes // COMMENT\n1 0 0 0\n2 1 0 0\n3 0 1 0\nEnd Nodes
Begin Elements Element2D3N\n1 0 1 2 3\nEnd Elements
Begin Conditions LineCondition2D2N\n1 0 1 2\nEnd Conditions
Begin SubModelPart NAME\nBegin SubModelPartConditions\n1\nEnd SubModelPartConditions
End SubModelPart\nBegin Mesh 1\nBegin MeshNodes\n2\nEnd MeshNodes\nEnd Mesh\n""",
    "a.obj": "# COMMENT\nv 0 0 0\nv 1 0 0\nv 0 1 0\no all of it\nf 1 2 3\ng NAME b\nf 3 2 1\n",
    "a.post": """! COMMENT\n$COOR NSET = every\n5 0 0 0\n6 1 0 0\n7 0 1 0
$ELEMENT TYPE = TRIA3 ESET = first\n8 5 6 7\n$ELEMENT TYPE = TRIA3\n9 7 6 5
$NSET NAME = tip\n7\n$ESET NAME = NAME\n9 first\n$FIN\n""",
    "a.vol": """mesh3d\n# COMMENT\ndimension\n2\nsurfaceelements\n1\n2 1 0 0 3 1 2 3
edgesegmentsgi2\n3\n1 0 1 2 -1 -1 0 0 1 0 1 0\n2 0 2 3 -1 -1 0 0 2 0 2 0\n3 0 3 1 -1 -1 0 0 3 0 3 0
points\n3\n0 0 0\n1 0 0\n0 1 0\nidentifications\n2\n2 3 1\n1 2 2\nidentificationtypes\n2\n2 3
materials\n1\n1 air\nbcnames\n3\n1 NAME\n2 open\n3 NAME\nendmesh\n""",
    "a.stl": f"solid first\n{FACETS[0]}endsolid COMMENT\nsolid NAME\n{FACETS[1]}endsolid\n",
    "a.f3grid": """* COMMENT\nG 1 0 0 0\nG 2 1 0 0\nG 3 0 1 0\nG 4 0 0 1\nZ T4 1 1 3 2 4
ZGROUP "NAME" SLOT 1\n1\n""",
}
SETS = {
    "a.inp": ({}, {"NAME": [0]}),
    "a.su2": ({}, {"NAME": [1]}),
    "a.mdpa": ({"Mesh_1": [1]}, {"NAME": [1]}),
    "a.obj": ({}, {"all of it": [0, 1], "NAME": [1], "b": [1]}),
    "a.post": ({"every": [0, 1, 2], "tip": [2]}, {"first": [0], "NAME": [0, 1]}),
    "a.vol": ({}, {"air": [0], "NAME": [1, 3], "open": [2]}),
    "a.stl": ({}, {"first": [0], "NAME": [1]}),
    "a.f3grid": ({}, {"zone:NAME:1": [0]}),
}
MEDIT = """MeshVersionFormatted 1\nDimension 2\nVertices\n3\n0 0 0\n1 0 0\n0 1 0
Triangles\n1\n1 2 3 0\nEdges\n2\n1 2 5\n2 3 6\nCorners\n1\n3\nRidges\n1\n2\nEnd\n"""
PLY = """ply\nformat ascii 1.0\ncomment COMMENT
element vertex 3\nproperty float x\nproperty float y
element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0\n1 0\n0 1\n3 0 1 2\n"""


def written(folder, name, word=b"NAME", line_end=b"\n"):
    text = (
        (TEXTS | {"a.mesh": MEDIT, "a.ply": PLY})[name].encode().replace(b"COMMENT", b"Tr\xe4ger")
    )
    text = text.replace(b"$NSET NAME", b"$NSET name").replace(b"$ESET NAME", b"$ESET name")
    return saved(folder, name, text.replace(b"NAME", word).replace(b"\n", line_end))


@pytest.mark.parametrize("name", TEXTS)
def test_sets_have_their_names_whatever_the_comments_hold(tmp_path, name):
    mesh = load_mesh(written(tmp_path, name, "Träger".encode()))
    point_sets, cell_sets = SETS[name]
    assert listed(mesh.point_sets) == point_sets
    assert listed(mesh.cell_sets) == {k.replace("NAME", "Träger"): v for k, v in cell_sets.items()}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("name", TEXTS)
def test_a_name_that_is_not_utf8_is_refused_with_its_line(tmp_path, name, line_end):
    path = written(tmp_path, name, b"Lager_\xf6", line_end)
    lines = path.read_bytes().split(line_end)
    line = next(number for number, text in enumerate(lines, 1) if b"Lager" in text)
    with pytest.raises(em.MeshFileError, match=rf"Lager_\\xf6.* on line {line} .*save .* as UTF-8"):
        em.read_mesh(path)


def test_a_name_in_an_included_deck_is_blamed_on_that_file(tmp_path):
    path = SAMPLES / "faults" / "windows_names.inp"
    with pytest.raises(em.MeshFileError, match=r"windows_names.inp: .*Lager_\\xe4' on line 12 "):
        em.read_mesh(saved(tmp_path, "a.inp", f"*Heading\n*Include, input={path}\n"))


@pytest.mark.parametrize("name", [*TEXTS, "a.mesh", "a.ply"])
def test_bare_cr_line_ends(tmp_path, name):
    plain = summary(em.read_mesh(written(tmp_path, name)))
    assert summary(em.read_mesh(written(tmp_path, name, line_end=b"\r"))) == plain


@pytest.mark.parametrize("name", ["a.su2", "a.mdpa"])
def test_markers_and_conditions_are_sides(tmp_path, name):
    assert load_mesh(written(tmp_path, name)).roles.tolist() == [Role.CELL, Role.SIDE]


def test_netgens_periodic_identifications(tmp_path):
    assert load_mesh(written(tmp_path, "a.vol")).periodic.pairs.tolist() == [[2, 1]]


def test_a_packed_netgen_file_is_held_to_the_limit(tmp_path):
    with pytest.raises(em.MeshFileError, match="200 times its size"):
        em.read_mesh(saved(tmp_path, "a.vol.gz", gzip.compress(bytes(1 << 24)) * 6))


def test_medits_corners_and_ridges(tmp_path):
    mesh = load_mesh(written(tmp_path, "a.mesh"))
    assert (listed(mesh.point_sets), listed(mesh.cell_sets)) == ({"Corners": [2]}, {"Ridges": [2]})


@pytest.mark.parametrize("nodes", ["1 2 3 4", "1 3 2 4"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ucd", "4 1 0 0 0\n1 0 0 0\n2 1 0 0\n3 0 1 0\n4 0 0 1\n1 1 tet {}\n"),
        ("a.f3grid", "G 1 0 0 0\nG 2 1 0 0\nG 3 0 1 0\nG 4 0 0 1\nZ T4 1 {}\n"),
        (
            "a.dat",
            'VARIABLES = "X", "Y", "Z"\nZONE N=4, E=1, F=FEPOINT, ET=TETRAHEDRON\n'
            "0 0 0\n1 0 0\n0 1 0\n0 0 1\n{}\n",
        ),
    ],
    ids=["AVS-UCD", "FLAC3D", "Tecplot"],
)
def test_a_solid_may_be_wound_either_way(tmp_path, name, text, nodes):
    assert np.sign(corner_volumes(load_mesh(saved(tmp_path, name, text.format(nodes))))) == [1]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("all.msh", "CPE4.inp"),
        ("mesh.geo", "CPE4.inp"),
        ("a.inp", "faults/deck.dat"),
        ("a.blk", "faults/no_enddata.bdf"),
    ],
)
def test_a_deck_is_known_by_its_cards(tmp_path, name, source):
    mesh = em.read_mesh(saved(tmp_path, name, (SAMPLES / source).read_bytes()))
    assert cell_counts(mesh) == cell_counts(em.read_mesh(SAMPLES / source))


@pytest.mark.parametrize("name", ["a.xyz", "a.dat", "a.msh", "a.inp"])
def test_an_unknown_file_says_how_to_name_its_format(tmp_path, name):
    with pytest.raises(em.MeshFileError, match="--format"):
        em.read_mesh(saved(tmp_path, name, "some words"))
