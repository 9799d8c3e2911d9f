"""Meshes and comparisons that the tests of files share."""

from collections import Counter
from pathlib import Path

import meshio
import numpy as np

SAMPLES = Path(__file__).parent / "samples"


def selected(mesh):
    """The indices of the blocks of the highest dimension."""
    top = max(block.dim for block in mesh.cells)
    return [index for index, block in enumerate(mesh.cells) if block.dim == top]


def cell_counts(mesh):
    counts = Counter()
    for block in (mesh.cells[index] for index in selected(mesh)):
        counts["polyhedron" if "polyhedron" in block.type else block.type] += len(block)
    return dict(counts)


def cell_values(mesh, name):
    return np.concatenate([mesh.cell_data[name][index] for index in selected(mesh)])


def cell_rows(mesh):
    """Every cell's type and nodes, block by block."""
    return [
        (block.type, [np.asarray(node).tolist() for node in cell])
        for block in mesh.cells
        for cell in block.data
    ]


def cell_shapes(mesh):
    """The cells of the highest dimension by their nodes' coordinates, whatever their numbering."""
    blocks = [mesh.cells[index] for index in selected(mesh)]
    points = mesh.points.round(9)
    return sorted(
        (block.type, points[np.hstack(cell)].tolist()) for block in blocks for cell in block.data
    )


def set_sizes(mesh):
    return {name: sum(map(len, rows)) for name, rows in mesh.cell_sets.items()}


def summary(mesh):
    """Everything that two readings of one mesh must agree on."""
    cell_data = {name: np.concatenate(rows).tolist() for name, rows in mesh.cell_data.items()}
    point_data = {name: rows.tolist() for name, rows in mesh.point_data.items()}
    return mesh.points.tolist(), cell_rows(mesh), point_data, cell_data, set_sizes(mesh)


def saved(folder, name, text):
    path = folder / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def snapshot(folder):
    """Every file under a folder with its bytes, and every folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def strip_cells(count):
    """Points in two rows, and a quad, two triangles, a quad, ... between them."""
    points = np.array([[column, row] for column in range(count + 1) for row in (0, 1)], float)
    cells = []
    for column in range(count):
        a, b, c, d = 2 * column + np.array([0, 2, 3, 1])
        cells += [[a, b, c], [a, c, d]] if column % 2 else [[a, b, c, d]]
    return points, [list(map(int, cell)) for cell in cells]


def strip_su2(count):
    """`strip_cells` as an SU2 file, with a marker on its left end."""
    points, cells = strip_cells(count)
    lines = ["NDIME= 2", f"NELEM= {len(cells)}"]
    lines += [" ".join(map(str, [5 if len(cell) == 3 else 9, *cell])) for cell in cells]
    lines += [f"NPOIN= {len(points)}", *(f"{x} {y}" for x, y in points)]
    return "\n".join([*lines, "NMARK= 1", "MARKER_TAG= left", "MARKER_ELEMS= 1", "3 0 1", ""])


def cube_and_polyhedron():
    """A hexahedron, and a pyramid on top of it that is given by its faces."""
    points = [[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))]
    faces = [[4, 7, 6, 5], [4, 5, 8], [5, 6, 8], [6, 7, 8], [7, 4, 8]]
    cells = [("hexahedron", [list(range(8))]), ("polyhedron5", [[*map(np.array, faces)]])]
    return meshio.Mesh(np.array([*points, [0.5, 0.5, 2]]), cells)
