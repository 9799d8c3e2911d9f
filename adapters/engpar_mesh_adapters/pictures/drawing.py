"""The panels of the picture, drawn with matplotlib."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from engpar_mesh.parallel.arrays import Array
from engpar_mesh_adapters.model.blocks import groups_of
from engpar_mesh_adapters.pictures.scene import Scene, Shapes

_INK = (0.1, 0.1, 0.12, 1.0)
_MESH_LINE = (0.1, 0.1, 0.12, 0.25)
_OVER = "#b3261e"
_STRONG_THEN_PALE = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
_PALETTE = np.vstack([_STRONG_THEN_PALE, colormaps["tab20b"](np.r_[2:20:4, 1:20:4, 3:20:4])])
_PALETTE = 0.15 + 0.85 * _PALETTE[:, :3]
#: With more faces than this, their outlines would only grey the picture.
_MOST_OUTLINED = 12_000
_MOST_BARS = 128
_SEAM = 0.3  # hides the background between neighbouring faces


def colours(parts: Array) -> Array:
    """A colour for each part. They repeat, but a line divides neighbours that share one."""
    shades: Array = _PALETTE[parts % len(_PALETTE)]
    return shades


def draw_mesh(axes: Axes, scene: Scene) -> None:
    """Draw the parts and their boundaries."""
    n_faces = sum(len(shapes.parts) for shapes in scene.outlines)
    outlines = scene.outlines if n_faces <= _MOST_OUTLINED else []
    (_draw_flat if scene.is_flat else _draw_deep)(axes, scene.shapes, outlines)
    for shapes in scene.outlines:
        axes.update_datalim(shapes.corners.reshape(-1, 2))
    axes.margins(0.01)
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()


def _draw_flat(axes: Axes, scene: list[Shapes], outlines: list[Shapes]) -> None:
    """Nothing hides anything, so a part's faces can be one path, which is far quicker."""
    paths: list[Path] = []
    parts: list[int] = []
    for shapes in scene:
        for part, at in groups_of(shapes.parts):
            if part >= 0:
                paths += _paths(shapes.corners[at])
                parts += [part] * (len(paths) - len(parts))
    fills = colours(np.array(parts, int))
    filled = PathCollection(paths, facecolors=fills, edgecolors=fills, linewidths=_SEAM)
    filled.set_transform(axes.transData)
    axes.add_collection(filled, autolim=False)
    for shapes in outlines:
        mesh = PolyCollection(shapes.corners, facecolors="none", edgecolors=[_MESH_LINE], lw=0.25)  # type: ignore[arg-type]
        axes.add_collection(mesh, autolim=False)
    ends = np.concatenate([shapes.corners[shapes.parts < 0, :2] for shapes in scene])
    lines = LineCollection(list(ends), colors=[_INK], linewidths=0.8, capstyle="round", zorder=2)
    axes.add_collection(lines, autolim=False)


def _paths(polygons: Array) -> list[Path]:
    # The renderer limits the size of one path.
    pieces = np.array_split(polygons, len(polygons) // 2000 + 1)
    return [Path.make_compound_path_from_polys(piece) for piece in pieces]


def _draw_deep(axes: Axes, scene: list[Shapes], outlines: list[Shapes]) -> None:
    """Paint from the back, so that faces hide the lines behind them too."""
    fills = [_fills(shapes) for shapes in scene] + [np.zeros((len(s.parts), 4)) for s in outlines]
    layers = [np.where(shapes.parts < 0, 2, 0) for shapes in scene]
    layer = np.concatenate(layers + [np.ones(len(shapes.parts), int) for shapes in outlines])
    everything = scene + outlines
    order = np.lexsort((layer, np.concatenate([shapes.depths for shapes in everything])))
    width = max(shapes.corners.shape[1] for shapes in everything)
    padded = [
        shapes.corners[:, np.minimum(np.arange(width), shapes.corners.shape[1] - 1)]
        for shapes in everything
    ]
    fill, layer = np.concatenate(fills)[order], layer[order]
    polygons = PolyCollection(
        np.concatenate(padded)[order],  # type: ignore[arg-type]
        facecolors=fill,
        edgecolors=np.where(layer[:, None] == 1, _MESH_LINE, fill),
        linewidths=np.array([_SEAM, 0.25, 1.0])[layer],
        joinstyle="round",
    )
    axes.add_collection(polygons, autolim=False)


def _fills(shapes: Shapes) -> Array:
    shaded = colours(shapes.parts) * (0.6 + 0.4 * shapes.light[:, None].clip(0, 1))
    return np.where(
        shapes.parts[:, None] < 0, _INK, np.column_stack([shaded, np.ones(len(shaded))])
    )


def draw_loads(
    axes: Axes, name: str, loads: Array, imbalance: float, tolerance: float | None
) -> None:
    """A bar for each part: its load over the mean, in its worst column."""
    columns = loads.reshape(len(loads), -1).astype(np.float64)
    columns = columns[:, columns.any(axis=0)]
    ratios = (columns / columns.mean(axis=0)).max(axis=1) if columns.size else np.ones(len(loads))
    parts = np.arange(len(ratios))
    if len(parts) <= _MOST_BARS:
        axes.bar(parts, ratios, 0.8 if len(parts) <= 32 else 1, color=colours(parts))
    else:
        axes.stairs(ratios, np.arange(len(parts) + 1) - 0.5, fill=True, color=colours(parts[:1])[0])
    axes.axhline(1, color="0.45", linewidth=0.6)
    title, is_over = (
        f"{name}: {imbalance:.3f}",
        tolerance is not None and imbalance > tolerance + 1e-9,
    )
    if tolerance is not None:
        title += f", {'over' if is_over else 'within'} {tolerance:g}"
    # With unequal targets, each part has another limit, which the report does not give.
    limit = tolerance if tolerance and np.isclose(ratios.max(), imbalance) else None
    if limit is not None and limit < np.inf:
        axes.axhline(limit, color=_OVER, linestyle="--", linewidth=1)
    axes.set_title(title, loc="left", size=10, color=_OVER if is_over else _INK, parse_math=False)
    axes.set_ylim(0, 1.12 * max(ratios.max(), limit if limit and limit < np.inf else 1))
    axes.set_xlim(-0.6, len(parts) - 0.4)
    axes.set_ylabel("load / mean", size=9)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
