import numpy as np
import pytest

import engpar_mesh as em
from engpar_mesh_adapters.files.read import load_mesh
from files.helpers import cell_rows, cell_values, saved, set_sizes, strip_cells, strip_su2, summary

ZONES = f"% two strips\nNZONE= 2\nIZONE= 1\n{strip_su2(2)}IZONE= 2\n{strip_su2(1)}"


def test_cells_keep_the_files_order(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.su2", strip_su2(3)))
    assert [nodes for _, nodes in cell_rows(mesh)] == [*strip_cells(3)[1], [0, 1]]
    assert "file_order" not in mesh.cell_data
    assert set_sizes(mesh) == {"left": 1}
    assert np.concatenate(mesh.cell_data["su2:tag"]).tolist() == [0, 0, 0, 0, 1]


def test_many_runs_are_grouped_by_type_and_say_where_they_were(tmp_path):
    mesh = em.read_mesh(saved(tmp_path, "a.su2", strip_su2(300)))
    assert [block.type for block in mesh.cells] == ["quad", "triangle", "line"]
    listed = [*strip_cells(300)[1], [0, 1]]
    order = np.concatenate(mesh.cell_data["file_order"])
    assert [nodes for _, nodes in cell_rows(mesh)] == [listed[place] for place in order]


def test_a_long_file_has_every_line(tmp_path):
    """Lines are counted in stretches of the text, whose ends fall within numbers."""
    points, cells = strip_cells(30_000)
    mesh = load_mesh(saved(tmp_path, "a.su2", strip_su2(30_000)))
    assert mesh.points.tolist() == points.tolist()
    assert mesh.blocks[0].nodes.tolist() == [cell for cell in cells if len(cell) == 4]


def test_zones(tmp_path):
    path = saved(tmp_path, "a.su2", ZONES)
    whole = em.read_mesh(path)
    assert cell_values(whole, "su2:zone").tolist() == [1, 1, 1, 2]
    assert cell_rows(whole)[-2:] == [("quad", [6, 8, 9, 7]), ("line", [6, 7])]
    assert set_sizes(whole) == {"left": 2}
    assert cell_rows(em.read_mesh(path, zone=2)) == [("quad", [0, 2, 3, 1]), ("line", [0, 1])]
    with pytest.raises(em.MeshFileError, match="no zone 3; the zones are numbered from 1 to 2"):
        em.read_mesh(path, zone=3)


def test_keywords_in_any_case_spacing_and_order(tmp_path):
    text = strip_su2(2)
    elements, points, markers = (text.index(word) for word in ("NELEM", "NPOIN", "NMARK"))
    other = text[:elements] + text[points:markers] + text[elements:points] + text[markers:]
    other = other.replace("NELEM=", "% cells = many\nnelem =") + "FFD_NBOX= 1\nFFD_TAG= x\n0 0\n"
    assert summary(em.read_mesh(saved(tmp_path, "b.su2", other))) == summary(
        em.read_mesh(saved(tmp_path, "a.su2", text))
    )


def test_send_and_receive_markers_are_periodic_pairs(tmp_path):
    halo = "MARKER_TAG= SEND_RECEIVE\nMARKER_ELEMS= 2\nSEND_TO= {}\n1 {} 1\n1 {} 1\n"
    text = (
        strip_su2(2).replace("NMARK= 1", "NMARK= 3") + halo.format(1, 0, 1) + halo.format(-1, 4, 5)
    )
    mesh = em.read_mesh(saved(tmp_path, "a.su2", text))
    assert mesh.field_data["periodic_pairs"].tolist() == [[4, 0], [5, 1]]
    assert mesh.point_data["periodic_group"].tolist() == [0, 1, -1, -1, 0, 1]
    assert "periodic_maps" not in mesh.field_data
    stated = "".join(f"PERIODIC_INDEX= {n}\n0 0 0\n0 0 0\n{x} 0 0\n" for n, x in enumerate([0, -2]))
    mesh = em.read_mesh(saved(tmp_path, "a.su2", f"{text}NPERIODIC= 2\n{stated}"))
    assert mesh.field_data["periodic_maps"].tolist() == [[1, 0, 0, 2, 0, 1, 0, 0, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("NELEM= 3", "NELEM= 99999999999999", "gives 99999999999999 elements but 3 follow"),
        ("NPOIN= 6", "NPOIN= 5", "extra lines"),
        ("NDIME= 2", "NDIME= 3", "has 2 numbers but needs 3"),
        ("2.0 1.0", "2.0 1.0 0.5", "more coordinates"),
        ("9 0 2 3 1", "9 0 2 3", "is a quad but lists 3 points"),
        ("9 0 2 3 1", "9 0 2 3 6", "point 6"),
        ("9 0 2 3 1", "8 0 2 3 1", "type 8"),
        ("NMARK= 1", "NMARK= 2", "NMARK is 2 but 1 markers follow"),
        ("NZONE= 2", "NZONE= 3", "NZONE is 3 but 2 zones follow"),
        ("NZONE= 2\nIZONE= 1\n", "NELEM= 0\n", "NELEM appears 2 times"),
    ],
)
def test_faults_are_named(old, new, cause, tmp_path):
    with pytest.raises(em.MeshFileError, match=cause):
        em.read_mesh(saved(tmp_path, "a.su2", ZONES.replace(old, new, 1)))
