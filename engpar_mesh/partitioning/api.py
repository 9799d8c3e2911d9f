"""`partition` and `balance`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from engpar_mesh.graph.edges import EdgeKey
from engpar_mesh.graph.ngraph import Graph, share_of
from engpar_mesh.graph.share import Share
from engpar_mesh.kernels.compiling import announcing_compilation
from engpar_mesh.parallel.arguments import as_integer
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.parallel.errors import InputError
from engpar_mesh.partitioning import options
from engpar_mesh.partitioning.coarsening.band import narrow
from engpar_mesh.partitioning.coarsening.tuning import LOWEST_COST_FOR_A_BAND
from engpar_mesh.partitioning.goal import Score
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.initial.rcb import bisect_coordinates
from engpar_mesh.partitioning.multilevel import Multilevel, Progress, kept_in_place
from engpar_mesh.partitioning.presets import preset_for
from engpar_mesh.partitioning.problem import Problem, weight_fractions
from engpar_mesh.partitioning.reporting.measures import Report, measure
from engpar_mesh.partitioning.reporting.reasons import explain_miss

Priorities = Mapping[str, float] | Mapping[int, float] | Mapping[EdgeKey, float]
Method = Literal["multilevel", "rcb"] | Callable[[Graph, int], ArrayLike]

_DEFAULT_MIGRATION_COST = 1.0
_HIGHEST_MIGRATION_COST = 1e6  # beyond it, the volume would be lost in rounding


@dataclass(frozen=True, eq=False)
class PartitionResult:
    """What `partition` or `balance` found. All but `parts` is the same on every rank."""

    #: A label per owned vertex.
    parts: Array
    nparts: int
    #: Whether every criterion is within its tolerance.
    met: bool
    #: Why not, or None if they are.
    reason: str | None
    #: The share of the vertex weight whose part changed; None from `partition`.
    moved: float | None
    #: The tolerance of each criterion, in priority order.
    priorities: dict[EdgeKey, float]
    report: Report


def partition(
    g: Graph,
    nparts: int | None = None,
    *,
    priorities: Priorities | None = None,
    targets: ArrayLike | None = None,
    fixed: ArrayLike | None = None,
    method: Method = "multilevel",
    seed: int = 0,
    progress: Progress | None = None,
) -> PartitionResult:
    """Label the vertices with parts that meet the tolerances at a low volume. Collective.

    `nparts` defaults to the number of ranks. `priorities` maps criteria, most important first, to
    tolerances; the default is the vertices and then every edge type, at 1.05. `targets` has each
    part's share of the load. `fixed` has a part per owned vertex, or -1 for a free one.

    `method` is "multilevel", "rcb" (from `g.coords`), or a function of `g` and `nparts` that
    returns a label per owned vertex. The parts of the last two are balanced only if they must be.
    `progress` is called with the name of a stage and the fraction done.
    """
    share = share_of(g, "partition")
    comm = share.layout.comm
    with comm.together() as agreed:
        options.check_edges(share)
        agreed["nparts"] = count = options.as_count(nparts) or comm.size
        agreed["method"] = _method_name(share, method)
    job = _Job(share, count, priorities, targets, fixed, seed, progress)
    with job.reporting():
        if callable(method):
            parts = job.improve(_call(g, share, method, count), _DEFAULT_MIGRATION_COST, False)
        elif method == "rcb":
            parts = job.improve(job.bisect(), _DEFAULT_MIGRATION_COST, False)
        else:
            parts = job.afresh()
        return job.result(parts, None)


def balance(
    g: Graph,
    parts: ArrayLike | None = None,
    nparts: int | None = None,
    *,
    priorities: Priorities | None = None,
    targets: ArrayLike | None = None,
    fixed: ArrayLike | None = None,
    migration_cost: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> PartitionResult:
    """Improve the parts that exist, and fill the empty ones. Collective.

    `parts` has a label per owned vertex, and defaults to the owning ranks. `nparts` defaults to
    what the labels imply. Within the tolerances, the result has a low
    volume / starting volume + `migration_cost` * share moved. The rest is as for `partition`.
    """
    share = share_of(g, "balance")
    old_parts, count = options.checked_parts(share, parts, nparts)
    with share.layout.comm.together() as agreed:
        cost = options.as_migration_cost(migration_cost, _DEFAULT_MIGRATION_COST)
        agreed["migration_cost"] = cost
    job = _Job(share, count, priorities, targets, fixed, seed, progress)
    with job.reporting():
        return job.result(
            job.improve(old_parts, min(cost, _HIGHEST_MIGRATION_COST), True), old_parts
        )


def _method_name(share: Share, method: object) -> str:
    if callable(method):
        return "a callable"
    if not isinstance(method, str) or method not in ("multilevel", "rcb"):
        raise InputError(f'method must be "multilevel", "rcb" or a callable, not {method!r}')
    if method == "rcb" and share.coords is None:
        raise InputError('method "rcb" needs coordinates, and this graph has none')
    if method == "rcb" and share.coords is not None and not np.isfinite(share.coords).all():
        raise InputError('method "rcb" needs finite coordinates, and this graph has others')
    return method


def _call(g: Graph, share: Share, method: Callable[[Graph, int], ArrayLike], nparts: int) -> Array:
    with share.layout.comm.together():
        return options.as_vertex_labels(share, method(g, nparts), "the method's result", 0, nparts)


class _Job:
    """The checked arguments that both calls take, and the steps that they share. Collective."""

    def __init__(
        self,
        share: Share,
        nparts: int,
        priorities: object,
        targets: object,
        fixed: object,
        seed: object,
        progress: Progress | None,
    ) -> None:
        self._share, self._comm = share, share.layout.comm
        with self._comm.together() as agreed:
            agreed["priorities"] = self._priorities = options.as_priorities(share, priorities)
            self._shares = options.as_shares(targets, nparts)
            agreed["targets"] = None if targets is None else self._shares.tolist()
            self._fixed = options.as_fixed(share, fixed, nparts)
            agreed["seed"] = number = as_integer(seed, "seed", 0, 2**64 - 1)
            if progress is not None and not callable(progress):
                raise InputError(f"progress must be a function or None, not {progress!r}")
        options.check_fixed_groups(share, self._fixed)
        self._rng, self._listener = np.random.default_rng(number), progress
        self._preset = preset_for(self._comm, sum(len(held.pins) for held in share.edges.values()))
        self._stage, self._fraction = "starting", 0.0
        self._failure: Exception | None = None

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Report progress. A listener's error waits until the end, when all ranks can raise it."""
        with announcing_compilation(lambda: self._progress("compiling", self._fraction)):
            self._progress("preparing", 0.0)
            yield
        self._progress("done", 1.0)
        with self._comm.together():
            if self._failure is not None:
                raise self._failure

    def _progress(self, stage: str, fraction: float) -> None:
        is_news = (stage, fraction) != (self._stage, self._fraction)
        self._stage, self._fraction = stage, fraction
        if is_news and self._listener is not None and self._failure is None:
            try:
                self._listener(stage, fraction)
            except Exception as error:
                if self._comm.size == 1:
                    raise
                self._failure = error

    @property
    def _is_trivial(self) -> bool:
        return len(self._shares) == 1 or self._share.layout.starts[-1] == 0

    def afresh(self) -> Array:
        """A multilevel partition."""
        if self._is_trivial:
            return np.zeros(len(self._fixed), np.int32)
        problem = self._problem(np.full(len(self._fixed), -1, np.int32))
        return self._solve(problem, repartitions=False)[0]

    def bisect(self) -> Array:
        """Boxes of even vertex weight."""
        layout, coords = self._share.layout, self._share.coords
        assert coords is not None
        weights = weight_fractions(self._share) + 1e-6 / max(layout.starts[-1], 1)
        return bisect_coordinates(self._comm, coords[: layout.n_owned], weights, self._shares)

    def improve(self, old_parts: Array, migration_cost: float, even_if_met: bool) -> Array:
        """Better labels than these, or these again, with groups whole and fixed vertices placed."""
        if self._is_trivial:
            return old_parts.copy()
        problem = self._problem(old_parts)
        _, _, old_parts, fixed = problem.level.vertices
        start = State(problem.level, problem.goal, np.where(fixed >= 0, fixed, old_parts))
        start.goal = replace(problem.goal, migration_weight=migration_cost * (start.volume or 1e-9))
        before, unchanged = start.score(), problem.graph_parts(start.parts)
        if before.met and not before.empty_parts and not even_if_met:
            return unchanged
        problem.goal, found = start.goal, None
        if self._preset.uses_band and migration_cost >= LOWEST_COST_FOR_A_BAND:
            found = self._solve_in_band(problem.copy(), start)
        parts, score = found or self._solve(problem.copy(), repartitions=True)
        # The margin keeps rounding from passing off a higher volume as a lower one.
        if not score < before._replace(cost=before.cost * (1 - 1e-10)):
            return unchanged
        score = self._without_migration(score, problem.goal.migration_weight, parts != unchanged)
        if migration_cost and score.cost < start.volume / 2:
            # So poor a start overprices moving, which would leave the parts in many pieces.
            problem.goal = replace(
                problem.goal, migration_weight=migration_cost * max(score.cost, 1e-9)
            )
            others, rival = self._solve(problem, repartitions=True)
            if (
                self._without_migration(rival, problem.goal.migration_weight, others != unchanged)
                < score
            ):
                return others
        return parts

    def _without_migration(self, score: Score, migration_weight: float, has_moved: Array) -> Score:
        moved = float(self._comm.allreduce(weight_fractions(self._share)[has_moved].sum()))
        return score._replace(cost=score.cost - migration_weight * moved)

    def _problem(self, old_parts: Array) -> Problem:
        return Problem(self._share, self._priorities, self._shares, self._fixed, old_parts)

    def _solve_in_band(self, problem: Problem, start: State) -> tuple[Array, Score] | None:
        band = narrow(start)
        if band is None:
            return None
        problem.adopt(*band)
        parts, score = self._solve(problem, repartitions=True)
        return (parts, score) if score.met else None

    def _solve(self, problem: Problem, repartitions: bool) -> tuple[Array, Score]:
        problem.arrange(self._rng)
        level, goal = problem.level, problem.goal
        found = Multilevel(goal, repartitions, self._preset, self._rng, self._progress).run(level)
        parts = kept_in_place(level, found.parts, goal) if repartitions else found.parts
        return problem.graph_parts(parts), found.score

    def result(self, parts: Array, old_parts: Array | None) -> PartitionResult:
        """Measure the labels on the graph itself, so that `met` rests on no estimate."""
        self._progress("measuring", 0.95)
        report = measure(self._share, parts, self._shares)
        reason = explain_miss(self._share, report, self._priorities, self._shares, self._fixed)
        moved = None
        if old_parts is not None:
            moved = float(
                self._comm.allreduce(weight_fractions(self._share)[parts != old_parts].sum())
            )
        return PartitionResult(
            parts, report.nparts, reason is None, reason, moved, self._priorities, report
        )
