"""The rigid motions that files state for their periodic boundaries."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.mesh import in_3d
from engpar_mesh_adapters.model.periodic import which_map


def rotation(vector: Array) -> Array:
    """The matrix that turns about a vector by its length, in radians."""
    from scipy.spatial.transform import Rotation  # slow to load, and few files need it

    return np.asarray(Rotation.from_rotvec(np.nan_to_num(vector)).as_matrix())


def both_ways(matrix: Array, centre: Array, shift: Array) -> list[Array]:
    """The map that turns about a centre and then shifts, and its inverse."""
    offset = centre - matrix @ centre + shift
    return [np.c_[matrix, offset], np.c_[matrix.T, -matrix.T @ offset]]


@np.errstate(all="ignore")  # a map that is not finite fits nothing
def euler_maps(centre: Array, angles: Array, shift: Array) -> list[Array]:
    """From angles about x, y and z in turn. Programs differ in their unit and in the sense."""
    if not np.isfinite([centre, angles, shift]).all():
        raise BadFile("a periodic transformation has a number that is not finite")
    maps = []
    for radians in (angles, np.radians(angles)):
        x, y, z = map(rotation, np.diag(radians))
        maps += both_ways(z @ y @ x, centre, shift)
    return maps


@np.errstate(all="ignore")  # a map that is not finite fits nothing
def fitting_map(candidates: list[Array], originals: Array, copies: Array) -> Array:
    """The first of the maps that takes these points to their copies, as a table of one or none."""
    ends = in_3d(originals), in_3d(copies)
    fits = [one for one in candidates if (which_map(one[None], *ends) == 0).all()]
    return np.array(fits[:1]).reshape(-1, 3, 4)
