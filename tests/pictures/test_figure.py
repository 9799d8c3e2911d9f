import subprocess
import sys

import meshio
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import engpar_mesh as em
from engpar_mesh_adapters.pictures.drawing import colours
from files.helpers import cube_and_polyhedron

SQUARES = meshio.Mesh(
    [[x, y] for x in (0.0, 1, 2) for y in (0, 1)], [("quad", [[0, 2, 3, 1], [2, 4, 5, 3]])]
)


def pixels(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255


def seen_at(figure, *places):
    """The part, or "line", or "nothing", that shows at each place."""
    image = pixels(figure)
    names, shades = [0, 1, "line", "nothing"], [*colours(np.arange(2)), [0.1] * 3, [1] * 3]
    found = []
    for x, y in figure.axes[0].transData.transform(places).astype(int):
        near = image[y, x - 1 : x + 2]
        darkest = near[near.sum(axis=1).argmin()]
        found.append(names[np.abs(np.array(shades) - darkest).sum(axis=1).argmin()])
    return found


def parts_shown(figure, count):
    """Shading dims a colour but keeps its proportions."""
    image = pixels(figure).reshape(-1, 3)
    hues = image / image.sum(axis=1, keepdims=True)
    shades = colours(np.arange(count))
    shades = shades / shades.sum(axis=1, keepdims=True)
    return [p for p in range(count) if (np.abs(hues - shades[p]).max(axis=1) < 0.01).sum() > 500]


def test_cells_are_coloured_with_a_line_between_parts():
    figure = em.plot_parts(SQUARES, [0, 1], primary="cells")
    assert seen_at(figure, (0.8, 0.5), (1, 0.5), (1.2, 0.5)) == [0, "line", 1]


def test_points_share_out_their_cells():
    figure = em.plot_parts(SQUARES, [0, 0, 1, 1, 1, 1])
    assert seen_at(figure, (0.3, 0.3), (0.5, 0.3), (0.7, 0.3), (1, 0.3)) == [0, "line", 1, 1]


@pytest.mark.parametrize("cutaway", [None, "x", "y>1", "z < 2"])
def test_only_a_cutaway_shows_the_inside(cutaway):
    points = np.array(list(np.ndindex(4, 4, 4)), float)
    origins = [16 * x + 4 * y + z for x, y, z in np.ndindex(3, 3, 3)]
    cells = np.add.outer(origins, [0, 16, 20, 4, 1, 17, 21, 5])
    cutaway = "x<1.6" if cutaway == "x" else cutaway
    mesh, parts = meshio.Mesh(points, [("hexahedron", cells)]), (np.arange(27) == 13) * 1
    figure = em.plot_parts(mesh, parts, primary="cells", cutaway=cutaway)
    assert parts_shown(figure, 2) == ([0, 1] if cutaway else [0])


def test_polyhedra_and_curved_surfaces():
    assert parts_shown(em.plot_parts(cube_and_polyhedron(), [0, 2], primary="cells"), 3) == [0, 2]
    bent = meshio.Mesh(np.c_[SQUARES.points, [0, 0, 1, 1, 1, 1]], SQUARES.cells)
    assert parts_shown(em.plot_parts(bent, [1, 1, 1, 1, 2, 2]), 3) == [1, 2]


def test_bars_show_each_load_against_its_tolerance():
    parts, name = [0, 0, 1, 1, 1, 1], r"$\cost{$"
    g = em.create_empty_graph()
    g.construct_verts(True, range(6))
    g.construct_edges([0, 1], [4, 4], SQUARES.cells[0].data.ravel(), [1, 0], name)
    g.construct_ghosts()
    report = em.evaluate(g, parts)
    figure = em.plot_parts(SQUARES, parts, report=report, tolerances={0: 1.1, "vertices": 1.05})
    pixels(figure)
    edges, vertices = figure.axes[1:3]
    assert edges.get_title("left") == name + ": 1.000, within 1.1"
    assert vertices.get_title("left") == "vertices: 1.333, over 1.05"
    assert [bar.get_height() for bar in vertices.patches] == pytest.approx([2 / 3, 4 / 3])
    assert [line.get_ydata()[0] for line in vertices.lines] == [1, 1.05]


def test_saves_a_file_and_shows_in_a_notebook_without_pyplot(tmp_path):
    script = (
        "import sys, meshio, numpy, engpar_mesh as em\n"
        "mesh = meshio.Mesh(numpy.eye(3), [('triangle', [[0, 1, 2]])])\n"
        "figure = em.plot_parts(mesh, [0, 1, 2], path=sys.argv[1])\n"
        "print(figure._repr_png_()[1:4], 'matplotlib.pyplot' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "é.PNG"], capture_output=True)
    assert run.stdout.strip() == b"b'PNG' False", run.stderr
    assert [path.read_bytes()[1:4] for path in tmp_path.iterdir()] == [b"PNG"]


@pytest.mark.parametrize(
    ("mesh", "options", "cause"),
    [
        (SQUARES, {"cutaway": "w<1"}, "cutaway must be like"),
        (SQUARES, {"cutaway": "x>5"}, "leaves no cells; x runs from 0 to 2"),
        (SQUARES, {"primary": "cells"}, "one entry per cell"),
        (SQUARES, {"tolerances": {"cells": 1.05}}, "with a report"),
        (SQUARES, {"path": "a.docx"}, r"ends in \.png"),
        (meshio.Mesh(SQUARES.points, [("line", [[0, 1]])]), {}, "2 or 3 dimensions"),
    ],
)
def test_bad_arguments(mesh, options, cause):
    with pytest.raises(em.EngparError, match=cause):
        em.plot_parts(mesh, [0] * 6, **options)


def test_without_matplotlib_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(em.EngparError, match=r'pip install "\.\[plot\]"'):
        em.plot_parts(SQUARES, [0] * 6)
