"""Draw the manual's pictures: `python docs/pictures/make_pictures.py`."""

from pathlib import Path

from matplotlib.figure import Figure

import engpar_mesh as em

HERE = Path(__file__).parent
MESHES = HERE.parents[1] / "meshes"
PART_COLORS = ["#1f6fb4", "#d9620c"]


def two_part():
    mesh = em.read_mesh(MESHES / "two_part.vtu")
    xy, parts = mesh.points[:, :2], mesh.point_data["part"]
    figure = Figure(figsize=(4, 4), layout="tight")
    axes = figure.add_subplot(aspect="equal")
    cells = [nodes for block in mesh.cells for nodes in block.data]
    for name, nodes in zip("abcdef", cells, strict=True):
        is_cut = len(set(parts[nodes])) > 1
        axes.fill(*xy[nodes].T, facecolor="0.85" if is_cut else "white", edgecolor="0.3")
        axes.text(*xy[nodes].mean(axis=0), name, ha="center", va="center", size=14, style="italic")
    for vertex, part in enumerate(parts):
        disc = {"boxstyle": "circle", "color": PART_COLORS[part]}
        axes.text(*xy[vertex], vertex, ha="center", va="center", color="white", size=12, bbox=disc)
    for part, place in enumerate([(0, 0.6), (2.9, 0.2)]):
        axes.text(*place, f"part {part}", color=PART_COLORS[part], size=13)
    axes.set_axis_off()
    figure.savefig(HERE / "two_part.png", dpi=90)


def cylinder():
    mesh = em.read_mesh(MESHES / "cylinder.vtu")
    result = em.partition(em.from_mesh(mesh, cell_weights={"triangle": 1, "quad": 2}), 8)
    goals = {"report": result.report, "tolerances": result.priorities}
    em.plot_parts(mesh, result.parts, **goals).savefig(HERE / "cylinder.png", dpi=80)


if __name__ == "__main__":
    two_part()
    cylinder()
