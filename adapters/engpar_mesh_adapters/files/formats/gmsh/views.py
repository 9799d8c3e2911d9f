"""The views of an MSH file, which are its data, at one time step."""

from dataclasses import dataclass

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import listing
from engpar_mesh_adapters.files.formats.gmsh.model import ELEMENT_TAGS, NODE_TAGS
from engpar_mesh_adapters.files.formats.gmsh.stream import MshFile
from engpar_mesh_adapters.files.support.numbers import count_in
from engpar_mesh_adapters.files.support.ranks import Ranks
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.files.support.steps import step_index
from engpar_mesh_adapters.model.blocks import joined
from engpar_mesh_adapters.model.mesh import LocalMesh

MOST_COMPONENTS = 81


@dataclass(frozen=True)
class View:
    """One $NodeData or $ElementData section: a view at one step, or a partition's rows of that."""

    name: str
    is_on_nodes: bool
    step: int
    tags: Array
    values: Array

    @staticmethod
    def read(stream: MshFile) -> "View":
        what = f"the header of ${stream.section}"
        strings, _, integers = (
            [stream.line() for _ in range(count_in(stream.line(), what))] for _ in range(3)
        )
        if len(integers) < 3 or not 1 <= count_in(integers[1], what) <= MOST_COMPONENTS:
            raise BadFile(
                f"{what} must give a time step, 1 to {MOST_COMPONENTS} components and a count"
            )
        step, width, count = (count_in(line, what) for line in integers[:3])
        numbers = stream.numbers()
        tags, values = numbers.table(count, ("int", 1), ("real", width))
        numbers.finish()
        name = stream.name(strings[0].strip(b'"')) if strings else stream.section
        return View(name, stream.section.lower() == "nodedata", step, tags[:, 0], values)


def view_data(
    mesh: LocalMesh, views: list[View], step: int, ranks: Ranks
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The point data and the cell data. A view that skips the step has its latest values."""
    steps = sorted({view.step for view in views}) or [0]
    last = steps[step_index(step, len(steps))]
    sections: dict[tuple[str, bool], list[View]] = {}
    for view in views:
        if view.step <= last:
            sections.setdefault((view.name, view.is_on_nodes), []).append(view)
    point_data: dict[str, Array] = {}
    cell_data: dict[str, Array] = {}
    for (name, is_on_nodes), some in sections.items():
        if is_on_nodes:
            point_data[name] = _rows(ranks, some, mesh.point_data[NODE_TAGS])
        else:
            cell_data[name] = _rows(ranks, some, mesh.cell_data.get(ELEMENT_TAGS, joined([])))
    return point_data, cell_data


def _rows(ranks: Ranks, sections: list[View], tags: Array) -> Array:
    """A row for each tag, from the latest step; NaN where that has none."""
    last = max(reversed(sections), key=lambda view: view.step)
    if len(twice := ranks.repeated(tags)):
        raise BadFile(f"the data {last.name!r} is ambiguous: tag {listing(twice)} is used twice")
    width, slab = last.values.shape[1], ranks.slab(len(tags))
    views = [view for view in sections if (view.step, view.values.shape[1]) == (last.step, width)]
    cuts = ranks.even(sum(len(view.tags) for view in views)).cut(len(view.tags) for view in views)
    listed = joined([view.tags[cut] for view, cut in zip(views, cuts, strict=True)])
    values = joined([view.values[cut] for view, cut in zip(views, cuts, strict=True)])
    positions, rows = ranks.find(tags, listed), np.full((len(tags), width), np.nan)
    at, arrived = slab.deliver(positions[positions >= 0], values[positions >= 0])
    rows[at] = arrived
    return rows[:, 0] if width == 1 else rows
