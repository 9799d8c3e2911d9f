"""Grid points, brought from their coordinate systems into the basic one."""

import numpy as np

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.files.formats.nastran.cards import Cards
from engpar_mesh_adapters.files.support.coordinates import cartesian
from engpar_mesh_adapters.files.support.numbering import Numbering, defined_once
from engpar_mesh_adapters.files.support.source import BadFile
from engpar_mesh_adapters.model.blocks import groups_of

_DEEPEST_SYSTEM = 100


class Grids:
    """The `GRID` cards."""

    def __init__(self, cards: Cards) -> None:
        grids = cards.named("GRID")
        ids, given = cards.integers(grids, 0), cards.reals(grids, 2, 3)
        stated = cards.integers(grids, 1, blank=-1)
        default = cards.integers(cards.named("GRDSET"), 1).max(initial=0)
        systems = np.where(stated < 0, default, stated)
        kept = defined_once(ids, np.c_[given, systems])
        self.numbering = Numbering(ids[kept], "grid point")
        self.given, self.systems = given[kept], systems[kept]
        self.names_systems = bool(default or (stated >= 0).any())
        self._definitions = _definitions(cards)
        self._frames: dict[int, tuple[Array, Array]] = {}

    def in_basic(self, rows: Array, depth: int = 0) -> Array:
        """The basic coordinates of these points."""
        points = self.given[rows]
        for system, at in groups_of(self.systems[rows]):
            points[at] = self._placed(points[at], system, depth)
        return points

    @np.errstate(all="ignore")  # coordinates that are not finite are refused later
    def _placed(self, points: Array, system: int, depth: int) -> Array:
        if system == 0:
            return points
        if system not in self._definitions:
            raise BadFile(f"no CORD1 or CORD2 card defines the coordinate system {system}")
        if system not in self._frames:
            self._frames[system] = self._frame(system, depth + 1)
        origin, axes = self._frames[system]
        placed: Array = origin + cartesian(points, self._definitions[system][0]) @ axes
        return placed

    def _frame(self, system: int, depth: int) -> tuple[Array, Array]:
        """From the origin, a point on the z axis and one in the x-z plane."""
        if depth > _DEEPEST_SYSTEM:
            raise BadFile(f"the coordinate system {system} is defined in terms of itself")
        _, reference, defining = self._definitions[system]
        if reference is None:
            origin, *others = self.in_basic(self.numbering.places(defining, "CORD1 cards"), depth)
        else:
            origin, *others = self._placed(defining, reference, depth)
        z, in_plane = others - origin
        y = np.cross(z, in_plane)
        if not y.any():
            raise BadFile(f"the three points of coordinate system {system} are in a line")
        axes = np.array([np.cross(y, z), y, z])
        return origin, axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _definitions(cards: Cards) -> dict[int, tuple[str, int | None, Array]]:
    """Each system's kind, and three points in another system or else three grid points."""
    found: dict[int, tuple[str, int | None, Array]] = {}
    for kind in "RCS":
        at = cards.named(f"CORD2{kind}")
        points = cards.reals(at, 2, 9).reshape(-1, 3, 3)
        for system, reference, own in zip(
            cards.integers(at, 0), cards.integers(at, 1), points, strict=True
        ):
            found[int(system)] = kind, int(reference), own
        at = cards.named(f"CORD1{kind}")  # a card may define two
        for row in np.column_stack([cards.integers(at, k) for k in range(8)]).reshape(-1, 4):
            found[int(row[0])] = kind, None, row[1:]
    return found
