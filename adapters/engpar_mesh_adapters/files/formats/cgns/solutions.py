"""Which of a zone's solutions belong to which time step."""

import re

from engpar_mesh_adapters.files.formats.cgns.patches import VERTEX
from engpar_mesh_adapters.files.formats.cgns.stored import as_text
from engpar_mesh_adapters.files.formats.cgns.tree import Node

_NAME_BYTES = 32


def solution_series(zone: Node) -> list[list[Node | None]]:
    """Lists of one solution for each step. One that does not change has a list of its own.

    The zone's iterative data names them. Without that, those with the same arrays are a series.
    """
    solutions = {node.name: node for node in zone.labelled("FlowSolution_t", "DiscreteData_t")}
    series: list[list[Node | None]] = []
    for iterative in zone.labelled("ZoneIterativeData_t"):
        for pointers in iterative.labelled("DataArray_t"):
            if re.fullmatch(r"FlowSolution\w*Pointers", pointers.name):
                letters = pointers.data().tobytes()
                starts = range(0, len(letters), _NAME_BYTES)
                series.append(
                    [solutions.get(as_text(letters[at : at + _NAME_BYTES])) for at in starts]
                )
    series = [steps for steps in series if any(steps)]
    named = {node.name for steps in series for node in steps if node}
    alike: dict[tuple[str, ...], list[Node | None]] = {}
    for node in (node for name, node in solutions.items() if name not in named):
        if not {"PointRange", "PointList"} & node.children.keys():
            arrays = sorted(array.name for array in node.labelled("DataArray_t"))
            alike.setdefault((node.text_of("GridLocation_t", VERTEX), *arrays), []).append(node)
    return series + list(alike.values())


def solutions_at(series: list[list[Node | None]], step: int) -> list[Node]:
    """A series that ends before the step gives its last."""
    return [node for steps in series if (node := steps[min(step, len(steps) - 1)])]
