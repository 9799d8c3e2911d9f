"""Points that a file gives by radius and angles."""

import numpy as np

from engpar_mesh.parallel.arrays import Array


def cartesian(points: Array, system: str) -> Array:
    """From "R" (x, y, z), "C" (radius, azimuth, z) or "S" (radius, angle from z, azimuth).

    Angles are in degrees.
    """
    if system == "R":
        return points
    from scipy.special import cosdg, sindg  # slow to load, and few files need it

    radius, azimuth, height = points.T
    if system == "S":
        polar, azimuth = azimuth, height
        radius, height = radius * sindg(polar), radius * cosdg(polar)
    return np.column_stack([radius * cosdg(azimuth), radius * sindg(azimuth), height])
