"""The mesh and the labels that the stored files hold. Changing them would orphan those files."""

import meshio
import numpy as np

POINTS = np.array([[x + y / 8, y, 0] for y in range(3) for x in range(4)])
CELLS = [
    ("quad", [[0, 1, 5, 4], [1, 2, 6, 5], [4, 5, 9, 8], [5, 6, 10, 9]]),
    ("triangle", [[2, 3, 7], [2, 7, 6], [6, 7, 11], [6, 11, 10]]),
    ("line", [[0, 1], [1, 2], [2, 3]]),
]
N_CELLS = 8  # the lines are boundary cells
HEAT = np.arange(12) / 3
DENSITY = 1 + np.arange(11) / 7
PARTS = {
    "points": np.array([0, 0, 1, 1, 0, 2, 1, 1, 2, 2, 2, 1]),
    "cells": np.array([0, 0, 2, 2, 1, 1, 1, 2]),
}
CELL_WEIGHTS = {"quad": 2.5, "triangle": 1}
MESH_SUFFIXES = ["vtu", "vtk", "xdmf", "msh", "med", "pvtu"]


def mesh():
    density = np.split(DENSITY, [4, 8])
    return meshio.Mesh(POINTS, CELLS, point_data={"heat": HEAT}, cell_data={"density": density})
