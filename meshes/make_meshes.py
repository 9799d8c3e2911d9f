"""Make the meshes in this folder: `python meshes/make_meshes.py`. The tests use the functions."""

from itertools import product
from pathlib import Path

import meshio
import numpy as np
from scipy.spatial import Delaunay

import engpar_mesh as em


def two_part() -> meshio.Mesh:
    """Five triangles and a quad in two parts, in three blocks so that the cell ids are 0 to 5."""
    points = [(0, 2), (1, 3), (1, 1), (2.5, 3.5), (2, 2), (2, 0), (3, 1), (3.5, 2.5)]
    cells = [
        ("triangle", [[0, 2, 1], [1, 2, 4], [1, 4, 3]]),
        ("quad", [[2, 5, 6, 4]]),
        ("triangle", [[4, 6, 7], [3, 4, 7]]),
    ]
    return meshio.Mesh(_in_space(points), cells, {"part": np.array([0, 0, 0, 1, 1, 1, 1, 1])})


def square(n: int) -> meshio.Mesh:
    """The unit square in n by n skewed boxes, of which every third is cut into two triangles."""
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, n + 1)] * 2, indexing="ij"))
    skew = 0.05 * np.sin(2 * np.pi * x) * np.sin(np.pi * y)
    i, j = np.divmod(np.arange(n * n), n)
    boxes = (i * (n + 1) + j)[:, None] + [0, n + 1, n + 2, 1]
    is_cut = (i + 2 * j) % 3 == 0
    triangles = boxes[is_cut][:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    points = _in_space(np.c_[x + skew, y - skew])
    return meshio.Mesh(points, [("triangle", triangles), ("quad", boxes[~is_cut])])


def plate(n: int, mixed: bool = False) -> meshio.Mesh:
    """`square` with named sides and two materials, and its top paired with its bottom.

    Its quads are cut into triangles too, unless it is `mixed`.
    """
    mesh = square(n)
    triangles, quads = (block.data for block in mesh.cells)
    halves = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    cells = (
        [("triangle", triangles), ("quad", quads)]
        if mixed
        else [("triangle", np.r_[triangles, halves])]
    )
    grid = np.arange(len(mesh.points)).reshape(n + 1, n + 1)
    sides = {"left": grid[0], "right": grid[-1], "bottom": grid[:, 0], "top": grid[:, -1]}
    lines = np.concatenate([np.c_[side[:-1], side[1:]] for side in sides.values()])
    is_copper = [mesh.points[nodes].mean(axis=1)[:, :2].sum(axis=1) < 0.8 for _, nodes in cells]
    nothing = np.empty(0, int)
    sets = {name: [nothing] * len(cells) + [at * n + np.arange(n)] for at, name in enumerate(sides)}
    sets["copper"] = [*map(np.flatnonzero, is_copper), nothing]
    sets["steel"] = [*(np.flatnonzero(~marks) for marks in is_copper), nothing]
    pairs = {"periodic_pairs": np.c_[sides["top"], sides["bottom"]]}
    return meshio.Mesh(mesh.points, [*cells, ("line", lines)], field_data=pairs, cell_sets=sets)


def cylinder(around: int = 96, layers: int = 10) -> meshio.Mesh:
    """Flow past a cylinder: layers of thin quads at the wall, and triangles out to a far circle."""
    step = 2 * np.pi / around
    radii = 1 + np.r_[0, np.cumsum(0.2 * step * 1.17 ** np.arange(layers))]
    rings = [radius * np.exp(1j * step * np.arange(around)) for radius in radii]
    radius, spacing = radii[-1], radii[-1] * step
    while radius < 3.5:
        radius, spacing = radius + 0.87 * spacing, 1.03 * spacing
        count = int(2 * np.pi * radius / spacing)
        rings.append(radius * np.exp(2j * np.pi * (np.arange(count) + 0.37 * len(rings)) / count))
    points = np.concatenate(rings).view(float).reshape(-1, 2)
    inner = np.arange(around * layers)
    beside = inner - inner % around + (inner + 1) % around
    quads = np.c_[inner, inner + around, beside + around, beside]
    triangles = Delaunay(points[len(inner) :]).simplices
    triangles = triangles[triangles.max(axis=1) >= around] + len(inner)  # none inside the layers
    return meshio.Mesh(_in_space(points), [("quad", quads), ("triangle", triangles)])


def box(n: int = 3) -> meshio.Mesh:
    """A conforming cube of n^3 boxes, in hexahedra, wedges, pyramids and tetrahedra."""
    points = list(product(range(n + 1), repeat=3))
    grid = np.arange(len(points)).reshape(n + 1, n + 1, n + 1)
    cells = {"hexahedron": [], "wedge": [], "pyramid": [], "tetra": []}
    walls = [[0, 4, 5, 1], [1, 5, 6, 2], [2, 6, 7, 3], [3, 7, 4, 0]]
    for i, j, k in product(range(n), repeat=3):
        corners = grid[i : i + 2, j : j + 2, k : k + 2].ravel()[[0, 4, 6, 2, 1, 5, 7, 3]]
        if (i + j) % 3 == 0:
            cells["hexahedron"].append(corners)
        elif (i + j) % 3 == 1:
            cells["wedge"] += [corners[[0, 1, 2, 4, 5, 6]], corners[[0, 2, 3, 4, 6, 7]]]
        else:
            centre = len(points)
            points.append((i + 0.5, j + 0.5, k + 0.5))
            cells["pyramid"] += [[*corners[wall], centre] for wall in walls]
            lids = [[0, 1, 2], [0, 2, 3], [4, 6, 5], [4, 7, 6]]
            cells["tetra"] += [[*corners[lid], centre] for lid in lids]
    return meshio.Mesh(np.array(points) / n, [(kind, rows) for kind, rows in cells.items() if rows])


def _in_space(points) -> np.ndarray:
    return np.c_[np.array(points, float), np.zeros(len(points))]


if __name__ == "__main__":
    meshes = {"two_part": two_part(), "square": square(24), "cylinder": cylinder()}
    for name, mesh in meshes.items():
        mesh.write(Path(__file__).with_name(f"{name}.vtu"), binary=name != "two_part")
    # meshio would drop the plate's pairs, and mirror the box's prisms.
    for name, mesh in {"plate": plate(16), "box": box(6)}.items():
        em.write_mesh(Path(__file__).with_name(f"{name}.vtu"), mesh)
