"""One level of the hierarchy, a partition of it, and the traversals that every phase needs."""
