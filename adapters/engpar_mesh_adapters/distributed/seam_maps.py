"""The few maps that take periodic faces onto their partners: the input's, or else fitted ones."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.model.blocks import groups_of

# How far a map may miss a corner, as a share of the face's size.
_TOLERANCE = 0.05
# A model has a handful of maps. Faces that need more than this are not images of their partners.
_MOST_FITTED = 64
# A fit to one small face is rough, so it is made again from all the faces that it suits.
_MOST_REFITS = 8


def fit_maps(coords: Array, widths: Array, stated: Array) -> tuple[Array, Array]:
    """The maps, each followed by its inverse; and for both faces of a pair, the one to its partner.

    `coords` has the matching corners of each pair's two faces. A pair that no map suits gets the
    shift between its centres.
    """
    slack, maps, found = _slack(coords), list[Array](), np.full(len(coords), -1)

    def suits(matrix: Array, pairs: Array) -> Array:
        """0 where it takes the first face to the second, 1 for the other way, and else -1."""
        misses = np.abs(coords[pairs] @ matrix[:, :3].T + matrix[:, 3] - coords[pairs, ::-1])
        is_close = misses.max(axis=(2, 3)) <= slack[pairs, None]
        return np.where(is_close.any(axis=1), is_close.argmax(axis=1), -1)

    def adopt(matrix: Array, pairs: Array, ways: Array) -> None:
        if (ways >= 0).any():
            found[pairs[ways >= 0]] = 2 * len(maps) + ways[ways >= 0]
            maps.append(matrix)

    for matrix in stated:
        left = np.flatnonzero(found < 0)
        adopt(matrix, left, suits(matrix, left))
    for _ in range(_MOST_FITTED):
        if not len(left := np.flatnonzero(found < 0)):
            break
        ways = np.where(left == left[slack[left].argmax()], 0, -1)
        for _ in range(_MOST_REFITS):
            pairs, way = left[ways >= 0], ways[ways >= 0]
            matrix = _fitted(
                coords[pairs, way], coords[pairs, 1 - way], widths[pairs], slack[pairs]
            )
            ways, before = np.maximum(suits(matrix, left), ways), ways
            if (ways == before).all():
                break
        adopt(matrix, left, ways)
    left = np.flatnonzero(found < 0)
    shifts = np.tile(np.eye(3, 4), (len(left), 1, 1))
    shifts[..., 3] = (coords[left, 1] - coords[left, 0]).mean(axis=1)
    found[left] = 2 * (len(maps) + np.arange(len(left)))
    forward = np.concatenate([np.reshape(maps, (-1, 3, 4)), shifts])
    return _with_inverses(forward), np.column_stack([found, found ^ 1])


def refit_maps(coords: Array, widths: Array, maps: Array, face_maps: Array) -> Array:
    """The maps for corners that have moved. Each keeps its faces, and stays if still exact."""
    forward, slack = maps[::2].copy(), _slack(coords)
    for number, pairs in groups_of(face_maps[:, 0] // 2):
        way, matrix = face_maps[pairs, 0] % 2, forward[number]
        starts, ends = coords[pairs, way], coords[pairs, 1 - way]
        if (
            np.abs(starts @ matrix[:, :3].T + matrix[:, 3] - ends).max()
            > 1e-14 * np.abs(ends).max()
        ):
            forward[number] = _fitted(starts, ends, widths[pairs], slack[pairs])
    return _with_inverses(forward)


def _slack(coords: Array) -> Array:
    sizes = np.ptp(coords[:, 0], axis=1).max(axis=1)
    return np.asarray(np.maximum(_TOLERANCE * sizes, 1e-12 * np.abs(coords).max()))


def _with_inverses(forward: Array) -> Array:
    turned = np.linalg.pinv(forward[..., :3])
    backward = np.concatenate([turned, -turned @ forward[..., 3:]], axis=2)
    return np.stack([forward, backward], axis=1).reshape(-1, 3, 4)


def _fitted(starts: Array, ends: Array, widths: Array, slack: Array) -> Array:
    """The shift, or else the rotation and shift, that best takes these corners to those."""
    matrix, (start, end) = np.eye(3, 4), (one.mean(axis=(0, 1)) for one in (starts, ends))
    if (np.abs(ends - starts - (end - start)).max(axis=(1, 2)) > slack / 50).any():
        moments = np.einsum("fcx,fcy->xy", ends - end, starts - start)
        # Corners in one plane or line leave an axis open. The normals settle it, or else nothing
        # turns about it.
        normals = _normals(ends, widths).T @ _normals(starts, widths)
        for weight, term in ((1e-3, normals), (1e-12, np.eye(3))):
            moments = moments + weight * np.abs(moments).max() / (np.abs(term).max() or 1) * term
        left, _, right = np.linalg.svd(moments)
        matrix[:, :3] = left @ right
    matrix[:, 3] = end - matrix[:, :3] @ start
    return matrix


def _normals(corners: Array, widths: Array) -> Array:
    spokes = corners - corners[:, :1]
    of_rings = np.cross(spokes, np.roll(spokes, -1, axis=1)).sum(axis=1)
    return np.where(widths[:, None] == 2, np.cross(spokes[:, -1], [0, 0, 1]), of_rings)
