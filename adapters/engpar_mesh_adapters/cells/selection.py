"""Which types of a mesh count as its cells, as opposed to its boundary."""

from collections.abc import Iterable

from engpar_mesh.parallel.errors import InputError
from engpar_mesh_adapters.cells import topology


def type_names(names: object, argument: str) -> list[str]:
    """One name or several."""
    if isinstance(names, str):
        return [names]
    if not isinstance(names, Iterable):
        raise InputError(f"{argument} must be a name or a list of names, not {names!r}")
    return [str(name) for name in names]


def choose_types(present: Iterable[str], wanted: object = None) -> list[str]:
    """The cell types: those wanted, "all", or else those of the highest dimension."""
    present = sorted(set(present))
    if wanted is None:
        highest = max(map(topology.dimension, present), default=0)
        return [name for name in present if topology.dimension(name) == highest]
    names = type_names(wanted, "cell_types")
    if names == ["all"]:
        return present
    for name in names:
        topology.shape(name)
    return [kind for kind in present if any(topology.is_named(kind, name) for name in names)]
