"""Graphs unlike one solid block, as symmetric scipy arrays."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import minimum_spanning_tree


def symmetric(ends, others, n):
    upper = sp.csr_array((np.ones(len(ends)), (ends, others)), (n, n))
    return sp.csr_array((upper + upper.T > 0) * 1.0)


def grid(*shape):
    ids = np.arange(np.prod(shape)).reshape(shape)
    ends, others = (
        np.concatenate([np.delete(ids, side, axis).ravel() for axis in range(len(shape))])
        for side in (-1, 0)
    )
    return symmetric(ends, others, ids.size)


def tree(rng, n=50_000):
    """Each vertex hangs from a random earlier one."""
    children = np.arange(1, n)
    return symmetric((rng.random(n - 1) * children).astype(int), children, n)


def rivers(rng, shape=(250, 200)):
    """A random spanning tree of a grid."""
    links = sp.triu(grid(*shape)).tocsr()
    links.data = rng.random(links.nnz)
    return symmetric(*minimum_spanning_tree(links).nonzero(), links.shape[0])


def ducts(rng, n=30, width=3):
    """The cells of a branching duct of square section, joined by their faces."""
    ends, others = rivers(rng, (n, n)).nonzero()
    plan = np.zeros((2 * n - 1,) * 2, bool)
    plan[::2, ::2] = plan[ends // n + others // n, ends % n + others % n] = True
    inside = np.kron(plan[:, :, None], np.ones((width,) * 3, bool))
    kept = np.flatnonzero(inside)
    return grid(*inside.shape)[kept][:, kept]


def bodies(rng, count=150):
    """An assembly of separate blocks."""
    return sp.csr_array(sp.block_diag([grid(*shape) for shape in rng.integers(3, 10, (count, 3))]))


def power_law(rng, n=50_000, links=3):
    """Each vertex links to a few earlier ones, and prefers the earliest, which become hubs."""
    children = np.repeat(np.arange(1, n), links)
    return symmetric((rng.random(len(children)) ** 2 * children).astype(int), children, n)


def octree(side=16, levels=5):
    """Cells refined towards a sphere, joined by their faces; and a weight column for each level."""
    width = side << (levels - 1)
    owners, depths = np.empty((width,) * 3, np.int32), []
    corners = np.indices((side,) * 3).reshape(3, -1).T << (levels - 1)
    for depth in range(levels):
        size = 1 << (levels - 1 - depth)
        distances = np.abs(np.linalg.norm(corners + size / 2 - 0.45 * width, axis=1) - 0.15 * width)
        is_split = (distances < (levels - 1 - depth) * size) & (size > 1)
        x, y, z = (corners[~is_split] // size).T
        cubes = owners.reshape([width // size, size] * 3)
        cubes[x, :, y, :, z, :] = len(depths) + np.arange(len(x))[:, None, None, None]
        depths += [depth] * len(x)
        children = np.indices((2, 2, 2)).reshape(3, -1).T * (size // 2)
        corners = (corners[is_split, None] + children).reshape(-1, 3)
    sides = [[np.delete(owners, end, axis) for end in (-1, 0)] for axis in range(3)]
    ends = np.hstack([[low[low != high], high[low != high]] for low, high in sides])
    return symmetric(*ends, len(depths)), np.eye(levels)[depths]
