"""Sets that overlap, as classes that do not: MED's families, and Gmsh's entities."""

import numpy as np

from engpar_mesh.parallel.arrays import Array, dense_ranks, distinct


def families(kinds: Array, sets: list[Array]) -> tuple[Array, list[list[int]]]:
    """A label from 0 for each item, and for each label the sets that its items are in.

    Items share a label if they are of one kind, which is an integer, and in the same sets.
    """
    labels, unused = dense_ranks(kinds)[1].astype(np.int64), len(kinds)
    for members in sets:
        before, places = dense_ranks(labels[members])
        labels[members] = unused + places.astype(np.int64)
        unused += len(before)
    used, labels = dense_ranks(labels)
    memberships: list[list[int]] = [[] for _ in used]
    for index, members in enumerate(sets):
        for label in distinct(labels[members]).tolist():
            memberships[label].append(index)
    return labels, memberships
