"""Connected components of links that are spread over the ranks."""

import numpy as np
from scipy.sparse import coo_array

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.directory import Directory


def component_labels(directories: list[Directory], starts: Array, ends: Array) -> Array:
    """For each copy in the first directory, a label for all that it is linked to, or else -1.

    The links index the copies of all the directories, end to end, and each has a copy of the
    first. A label is the lowest id's place among the first directory's. Collective.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import, and seldom needed

    first, bounds = directories[0], np.cumsum([len(one.lowest_holders) for one in directories])
    is_first_copy = first.lowest_holders == first.comm.rank
    places, unlinked = first.count_below(is_first_copy.astype(np.int8))
    labels, linked = np.full(bounds[-1], unlinked), np.r_[starts, ends]
    linked = linked[linked < bounds[0]]
    labels[linked] = places[linked]
    links = coo_array((np.ones(len(starts), bool), (starts, ends)), (bounds[-1], bounds[-1]))
    count, components = connected_components(links, directed=False)
    while True:
        lowest = np.full(count, unlinked)
        np.minimum.at(lowest, components, labels)
        shares = zip(directories, np.split(lowest[components], bounds[:-1]), strict=True)
        labels, before = np.concatenate([one.combine(own, "min") for one, own in shares]), labels
        if not first.comm.any((labels != before).any()):
            return np.where(labels == unlinked, -1, labels)[: bounds[0]]
