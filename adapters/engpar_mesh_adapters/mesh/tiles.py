"""The search for *tiles*: finer faces that cover a coarser side, and share its corners.

Only *open* faces, which have one cell, can be tiles. Each goes to the lowest holder of each of its
points. A side asks for the faces round one of its corners, and then round the corners of every tile
that it finds. So no rank gathers the surface, and any number of levels is found.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from engpar_mesh.parallel.arrays import (
    Array,
    distinct_pairs,
    offsets_of,
    row_of_entries,
    scramble,
    take,
    take_rows,
)
from engpar_mesh.parallel.exchange import Exchange
from engpar_mesh.parallel.idindex import IdIndex
from engpar_mesh_adapters.mesh.matching import Points
from engpar_mesh_adapters.mesh.sides import padded
from engpar_mesh_adapters.model.blocks import Csr

#: How far a tile's corner may be from the side, as a share of the side's size.
TOLERANCE = 1e-2
#: A line, triangle or quad. A short one repeats its last corner.
PATCH = np.dtype(
    [
        ("coords", np.float64, (4, 3)),
        ("points", np.int64, 4),
        ("homes", np.int32, 4),
        ("cell", np.int64),
        ("width", np.int64),
    ]
)
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
# Enough for a quad that is far from a parallelogram. Other shapes need one.
_NEWTON_STEPS = 4


class Tiles(NamedTuple):
    """In the order of their sides."""

    sides: Array
    patches: Array
    #: Each corner's two coordinates on the side, from 0 to 1.
    places: Array


class OpenFaces:
    """Every method is collective on `points.comm`. Coordinates have three columns."""

    def __init__(self, points: Points, coords: Array, corners: Csr, cell_ids: Array) -> None:
        self._points, self._coords, self._index = points, coords, IdIndex(points.ids)
        #: This rank's, as given.
        self.own = faces = self.patches(corners, cell_ids)
        if points.comm.size > 1:
            rows, ranks = distinct_pairs(np.arange(len(faces)).repeat(4), faces["homes"].ravel())
            faces = Exchange(points.comm, ranks, rows).forward(faces)
        self._faces, self._centres = faces, _centres(faces)
        held = self._index.find(faces["points"].ravel())
        at = np.flatnonzero((held >= 0) & (np.arange(4) < faces["width"][:, None]).ravel())
        around = csr_array((np.ones(len(at), bool), (held[at], at // 4)), (len(coords), len(faces)))
        self._around, counts = (around.indptr, around.indices), np.diff(around.indptr)
        self._counts = points.directory.combine(counts, "max") if points.comm.size > 1 else counts

    def patches(self, corners: Csr, cell_ids: Array) -> Array:
        """Rings of 2 to 4 points, in the form that travels."""
        points, patches = self._points, np.zeros(len(cell_ids), PATCH)
        table = padded(corners, 4, np.arange(len(points.ids), dtype=np.int32))
        patches["coords"], patches["points"] = self._coords.take(table, axis=0), points.ids[table]
        patches["cell"], patches["width"] = cell_ids, np.diff(corners[0])
        if points.comm.size > 1:
            patches["homes"] = points.directory.lowest_holders[table]
        return patches

    def first_tiles(self, sides: Array) -> Tiles:
        """Those at one corner of each side: the corner that has the fewest faces to try."""
        rows = np.arange(len(sides))
        at = self._counts[self._index.find(sides["points"].ravel())].reshape(-1, 4).argmin(axis=1)
        return self._ask(sides, rows, sides["points"][rows, at], sides["homes"][rows, at])

    def tiles(self, sides: Array) -> Tiles:
        """Those of the sides that are wholly covered, by two or more."""
        found = new = _once_each(self.first_tiles(sides), np.empty(0, np.uint64))
        asked = np.empty(0, np.uint64)
        while self._points.comm.any(len(new.sides)):
            rows, points = new.sides.repeat(4), new.patches["points"].ravel()
            keys, at = np.unique(scramble(points) + rows.astype(np.uint64), return_index=True)
            at, asked = at[~np.isin(keys, asked)], np.concatenate([asked, keys])
            homes = new.patches["homes"].ravel()[at]
            new = _once_each(self._ask(sides[rows[at]], rows[at], points[at], homes), _keys(found))
            found = Tiles(*map(np.concatenate, zip(found, new, strict=True)))
        rows = np.flatnonzero(_are_covered(sides, found)[found.sides])
        centres = found.places[rows].mean(axis=1)
        rows = rows[np.lexsort((*np.round(centres, 4).T, found.sides[rows]))]
        return Tiles(*(values[rows] for values in found))

    def _ask(self, sides: Array, rows: Array, points: Array, homes: Array) -> Tiles:
        """The faces round each point that lie on its side, which is known by its row."""
        if self._points.comm.size == 1:
            found = self._answer(sides, points)
            return found._replace(sides=rows[found.sides])
        plan = Exchange(self._points.comm, homes)
        arrived = plan.forward(points)
        found = self._answer(plan.forward(sides), arrived)
        bounds = offsets_of(np.bincount(found.sides, minlength=len(arrived)))
        offsets, patches = plan.reverse_ragged(bounds, found.patches)
        places = plan.reverse_ragged(bounds, found.places)[1]
        return Tiles(rows[row_of_entries(offsets)], patches, places)

    def _answer(self, sides: Array, points: Array) -> Tiles:
        offsets, faces = take_rows(*self._around, self._index.find(points))
        rows, frames = row_of_entries(offsets), _Frames(sides)
        # Nearly every face is a neighbour of the side, which its centre alone shows.
        is_near = frames.may_have(rows, take(self._centres, faces))
        rows, faces = rows[is_near], faces[is_near]
        is_other = self._faces["cell"][faces] != sides["cell"][rows]
        is_other &= (self._faces["width"][faces] == 2) == (sides["width"][rows] == 2)
        rows, patches = rows[is_other], self._faces[faces[is_other]]
        places, is_on = _Frames(sides[rows]).locate(patches["coords"])
        # The side's own corners are on it, however warped it is.
        tiles, corners, at = np.nonzero(
            patches["points"][:, :, None] == sides["points"][rows, None]
        )
        widths = sides["width"][rows[tiles]]
        at = np.where((widths == 3) & (at >= 2), 3, np.minimum(at, widths - 1))
        places[tiles, corners], is_on[tiles, corners] = _SQUARE[at], True
        found = Tiles(rows, patches, places)
        areas = np.abs(signed_areas(found)) / np.where(sides["width"][rows] == 3, 0.5, 1)
        is_tile = is_on.all(axis=1) & (areas > TOLERANCE**3) & (areas < 1 - TOLERANCE**2)
        return Tiles(*(values[is_tile] for values in found))


class _Frames:
    """Each side as `origin + u * along + v * across + u * v * twist`."""

    def __init__(self, sides: Array) -> None:
        corners, self._widths = sides["coords"], sides["width"]
        self._origin = corners[:, 0]
        self._along = corners[:, 1] - self._origin
        self._across = (corners[:, 3] - self._origin) * (self._widths > 2)[:, None]
        self._twist = (corners[:, 2] - corners[:, 3] - self._along) * (self._widths == 4)[:, None]

    def may_have(self, rows: Array, centres: Array) -> Array:
        """A quick test that the centre of every tile passes."""
        half = self._twist / 2
        to_u, to_v = _dual(self._along + half, self._across + half)
        slack = take(np.abs(_dot(half, to_u)) + np.abs(_dot(half, to_v)) + TOLERANCE, rows)
        gaps = centres - take(self._origin - half / 2, rows)
        u, v = _dot(gaps, take(to_u, rows)), _dot(gaps, take(to_v, rows))
        most = np.where(take(self._widths == 3, rows), u + v, np.maximum(u, v))
        return np.asarray((np.minimum(u, v) > -slack) & (most < 1 + slack))

    def locate(self, corners: Array) -> tuple[Array, Array]:
        """Where each side's row of corners is on it, and whether each is on it."""
        origin, along, across, twist = (
            one[:, None] for one in (self._origin, self._along, self._across, self._twist)
        )
        u, v = np.zeros((2, *corners.shape[:2], 1))
        gaps = corners - origin
        for _ in range(_NEWTON_STEPS if twist.any() else 1):
            to_u, to_v = _dual(along + v * twist, across + u * twist)
            u = np.clip(u + _dot(gaps, to_u)[..., None], -1, 2)
            v = np.clip(v + _dot(gaps, to_v)[..., None], -1, 2)
            gaps = corners - origin - u * along - v * across - u * v * twist
        places, widths = np.concatenate([u, v], axis=2), self._widths[:, None]
        most = np.where(widths == 3, places.sum(axis=2), places.max(axis=2))
        lengths = _dot(along, along)
        size = np.where(widths == 2, lengths, np.sqrt(lengths * _dot(across, across)))
        is_inside = (places.min(axis=2) > -TOLERANCE) & (most < 1 + TOLERANCE)
        return places, is_inside & (_dot(gaps, gaps) < TOLERANCE**2 * size)


def _dot(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("...x,...x->...", first, second))


def _dual(along: Array, across: Array) -> tuple[Array, Array]:
    """The vectors that measure a step in these two. They are zero for a collapsed side."""
    first, mixed, second = _dot(along, along), _dot(along, across), _dot(across, across)
    second = np.where(second > 0, second, 1)  # a line
    determinant = first * second - mixed**2
    scale = 1 / np.where(determinant > 1e-12 * first * second, determinant, np.inf)
    first, mixed, second = ((one * scale)[..., None] for one in (first, mixed, second))
    return second * along - mixed * across, first * across - mixed * along


def _centres(patches: Array) -> Array:
    """A point well inside each."""
    corners = patches["coords"]
    return np.asarray((corners[:, 0] + corners[:, 1] + corners[:, 2] + corners[:, 3]) / 4)


def signed_areas(tiles: Tiles) -> Array:
    """In the side's coordinates: positive where a tile is wound as its side is."""
    u, v = tiles.places[..., 0], tiles.places[..., 1]
    areas = (u[:, 2] - u[:, 0]) * (v[:, 3] - v[:, 1]) - (u[:, 3] - u[:, 1]) * (v[:, 2] - v[:, 0])
    return np.where(tiles.patches["width"] == 2, u[:, 1] - u[:, 0], areas / 2)


def _are_covered(sides: Array, tiles: Tiles) -> Array:
    """Whether each side's tiles have, between them, its corners, its area and its centroid."""
    count, is_line = len(sides), tiles.patches["width"] == 2
    has_corner, sums = np.zeros((count, 4), bool), np.zeros((count, 3))
    shares = sides["points"][tiles.sides, :, None] == tiles.patches["points"][:, None]
    np.logical_or.at(has_corner, tiles.sides, shares.any(axis=2))
    for corners in ([0, 1, 2, 2], [0, 2, 3, 3]):  # a tile is two triangles, or twice a line
        half = tiles._replace(places=tiles.places[:, corners])
        areas = np.abs(signed_areas(half)) / (1 + is_line)
        centres = np.where(
            is_line[:, None], half.places[:, :2].mean(axis=1), half.places[:, :3].mean(axis=1)
        )
        np.add.at(
            sums, tiles.sides, areas[:, None] * np.column_stack([np.ones(len(areas)), centres])
        )
    wholes = np.array([[1, 1 / 2, 0], [1 / 2, 1 / 6, 1 / 6], [1, 1 / 2, 1 / 2]])[sides["width"] - 2]
    is_whole = np.abs(sums - wholes).max(axis=1) < 3 * TOLERANCE * wholes[:, 0]
    return np.asarray(is_whole & has_corner.all(axis=1))


def _keys(tiles: Tiles) -> Array:
    return np.asarray(scramble(tiles.patches["points"]).sum(axis=1) + tiles.sides.astype(np.uint64))


def _once_each(tiles: Tiles, known: Array) -> Tiles:
    keys, rows = np.unique(_keys(tiles), return_index=True)
    return Tiles(*(values[rows[~np.isin(keys, known)]] for values in tiles))
