"""The weights as the search takes them: in units of their own, so that their scale has no say."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.comm import Comm

#: Weights count as whole numbers of a unit if the heaviest has at most 2 to this power of them.
_WHOLE_BITS = 30


def exponent_of(comm: Comm, heaviest: float | Array) -> Array:
    """The power of two just above any rank's heaviest. Dividing by it is exact. Collective."""
    return np.asarray(np.frexp(comm.allreduce(heaviest, "max"))[1])


def in_own_units(comm: Comm, weights: Array) -> tuple[Array, Array]:
    """Each column over a power of two, and whether it is whole then. Collective.

    A column gives the same numbers whatever power of two it was scaled by.
    """
    scaled, is_whole = np.empty(weights.shape), np.zeros(weights.shape[1], bool)
    for column, given in enumerate(weights.T):
        exponent = exponent_of(comm, given.max(initial=0.0))
        fine = np.ldexp(given, _WHOLE_BITS - exponent)
        counts = fine.astype(np.int64)
        bits = int(np.bitwise_or.reduce(counts)) | 1 << _WHOLE_BITS
        is_whole[column] = not comm.any((counts != fine).any())
        unit = int(comm.allreduce(bits & -bits, "min")) if is_whole[column] else 1 << _WHOLE_BITS
        scaled[:, column] = fine / unit
    return scaled, is_whole
