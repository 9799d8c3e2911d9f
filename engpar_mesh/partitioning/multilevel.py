"""The driver: coarsen, make first parts, and run the preset's refiners on every level back up."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engpar_mesh.kernels.threads import parallel_map
from engpar_mesh.parallel.arrays import Array, take
from engpar_mesh.partitioning.coarsening.hierarchy import coarsen, raggedness
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level, own_rng
from engpar_mesh.partitioning.hypergraph.partitioned import PartitionedLevel
from engpar_mesh.partitioning.initial.boxes import boxes_if_promising
from engpar_mesh.partitioning.initial.pool import Pool, Start, is_far_out, one_each, pinned
from engpar_mesh.partitioning.placement.redistribution import replicate
from engpar_mesh.partitioning.recursion import needs_groups, split_bodies, split_in_groups
from engpar_mesh.partitioning.refinement import fm
from engpar_mesh.partitioning.refinement.connector import connect, merit
from engpar_mesh.partitioning.refinement.flows.pairs import cut_borders
from engpar_mesh.partitioning.refinement.rebalancer import rebalance

#: A refiner improves a partitioned level in place. Collective.
REFINERS: dict[str, Callable[[PartitionedLevel, Context], None]] = {
    "fm": fm.refine,
    "flows": cut_borders,
    "rebalance": rebalance,
    "connect": connect,
}
#: A start has no multipliers yet, so only a steeper penalty keeps its first sweeps in balance.
FIRST_STEEPNESSES = (8.0, 4.0, 2.0)
#: The starts together may take about so many times the work of one pass over the finest level.
WORK_OF_STARTS = 8
#: Parts of up to so many vertices leave a search little room.
TINY_PART = 8
#: After a miss, a graph of up to so many vertices affords three more attempts, and others one.
SMALL_GRAPH = 5000


def solve(level: Level, goal: Goal, context: Context) -> PartitionedLevel:
    """The preset's attempts. The best is then refined again with the borders of each next best."""
    if level.n_global <= goal.nparts:
        return PartitionedLevel(level, goal, one_each(level, goal))
    attempts, count = context.preset.attempts, context.preset.attempts + context.preset.v_cycles
    # Flows cost several times the rest, so only the last cycle has them.
    plain = tuple(name for name in context.preset.refiners if name != "flows")
    steps = [context.step(number, count).using(refiners=plain) for number in range(count - 1)]
    steps.append(context.step(count - 1, count))
    found = [_cycle(level, goal, steps[0])]
    while _needs_another(found, attempts):
        step = steps[len(found)] if len(found) < attempts else steps[0].quiet()
        # A miss shows that the finest level could not mend what the coarse ones handed on.
        found.append(_cycle(level, replace(goal, is_strict=not found[-1].score().met), step))
    best, *others = sorted(found, key=PartitionedLevel.score)
    for step in steps[attempts:] if best.score().met and not best.score().strays else ():
        other = others.pop(0) if others else best
        combined = level.with_vertices(communities=best.parts + other.parts * np.int64(goal.nparts))
        best = min(best, _cycle(combined, goal, step, True), key=PartitionedLevel.score)
    if (
        best.score().strays
        and (parts := split_bodies(level, goal, context.quiet(), _draft)) is not None
    ):
        best = min(
            best,
            _refined(PartitionedLevel(level, goal, parts), context),
            key=PartitionedLevel.score,
        )
    return best


def _needs_another(found: list[PartitionedLevel], attempts: int) -> bool:
    """A miss may be bad luck, unless the parts are too small to differ. But it takes long."""
    level, goal, scores = found[0].level, found[0].goal, [each.score() for each in found]
    n_missed = sum(bool(score.strays or not score.met) for score in scores)
    if n_missed < len(found) or min(scores).strays:
        return len(found) < attempts and n_missed < 2 and not min(scores).strays
    part_size, is_small = level.n_global / goal.nparts, level.n_global <= SMALL_GRAPH
    is_clear = is_small or max(min(scores).misses) * part_size > TINY_PART
    return (
        found[0].is_final and part_size > TINY_PART and is_clear and len(found) < 2 + 2 * is_small
    )


def _cycle(finest: Level, goal: Goal, context: Context, resumes: bool = False) -> PartitionedLevel:
    """If it `resumes`, the first parts are those that the vertices' communities stand for."""
    levels, clusters = coarsen(finest, goal, context)
    context.progress("first parts", 0.3)
    level, boxes = levels.pop(), None
    if resumes:
        state = _refined(
            PartitionedLevel(level, goal, level.vertices.communities % goal.nparts), context
        )
    elif needs_groups(goal):
        state = _in_groups(level, goal, context.quiet())
    else:
        state = _from_pool(level, goal, context, finest)
    if not (resumes or goal.repartitions or goal.is_draft):
        boxes = boxes_if_promising(state, finest)
    while levels:
        context.progress("refining", 0.9 - 0.5 * len(levels) / (len(levels) + 1))
        state = _refined(state.on(levels.pop(), take(state.parts, clusters.pop())), context)
    if boxes is not None and boxes.volume < 1.1 * state.volume:
        return min(state, _refined(boxes, context), key=PartitionedLevel.score)
    return state


def _draft(level: Level, goal: Goal, context: Context) -> Array:
    return solve(level, replace(goal, is_draft=True), context.using(attempts=1, v_cycles=0)).parts


def _refined(state: PartitionedLevel, context: Context) -> PartitionedLevel:
    state.remember()
    for name in context.preset.refiners:
        REFINERS[name](state, context)
    return state


def _in_groups(level: Level, goal: Goal, context: Context) -> PartitionedLevel:
    found = [PartitionedLevel(level, goal, split_in_groups(level, goal, context, _draft))]
    if goal.repartitions:
        old = PartitionedLevel(level, goal, pinned(level, level.vertices.old_parts))
        found += [old] * (not is_far_out(old, 0.0))
    for state in found:
        for state.steepness in FIRST_STEEPNESSES:
            fm.sweep(state, context)
        state.steepness = 1.0
    return min((_refined(state, context) for state in found), key=_outlook)


def _from_pool(level: Level, goal: Goal, context: Context, finest: Level) -> PartitionedLevel:
    """Every rank tries its own starts on the whole level. Half drop out after each first sweep."""
    comm, (whole, mine), rng = level.comm, replicate(level), own_rng(level.comm, context.rng)
    # Among many parts luck evens out, so starts differ less, and each takes longer.
    depth = max(math.log(goal.nparts, 8), 1.0)
    affordable = WORK_OF_STARTS * finest.n_global / level.n_global / math.log2(goal.nparts + 1)
    count = math.ceil(min(context.preset.starts / depth, affordable))
    special, plain = Pool(whole, goal, context.preset.tries).for_rank(comm, count)
    own = [replace(context, rng=each) for each in rng.spawn(len(special + plain))]

    def begun(start: Start, context: Context) -> tuple[PartitionedLevel, Context]:
        return PartitionedLevel(whole, goal, start(context.rng)), context

    entrants = parallel_map(lambda pair: begun(*pair), zip(special + plain, own, strict=True))
    kept, rest = entrants[: len(special)], entrants[len(special) :]
    for steepness in FIRST_STEEPNESSES:
        for state, _ in kept + rest:
            state.steepness = steepness
            state.remember()
        parallel_map(lambda entrant: fm.sweep(*entrant), kept + rest)
        if len(rest) > 1:
            rest = sorted(rest, key=lambda entrant: _outlook(entrant[0]))[: (len(rest) + 1) // 2]
    for state, _ in kept + rest:
        state.steepness = 1.0
    finalists = parallel_map(lambda entrant: _refined(*entrant), kept + rest)
    best = finalists[0] if len(finalists) == 1 else min(finalists, key=_outlook)
    if comm.size == 1:
        return best
    is_best, (strays, misses, *others) = True, _outlook(best)
    for value in (strays, *misses, *others):
        is_best &= bool(comm.allreduce(float(value) if is_best else np.inf, "min") == value)
    is_sender = comm.lowest_rank(is_best) == comm.rank
    state = PartitionedLevel(level, goal, comm.allreduce(best.parts * is_sender)[mine])
    state.multipliers = comm.allreduce(best.multipliers * is_sender)
    state.steepness, state.strays = (
        comm.allreduce(x * is_sender).item() for x in (best.steepness, best.strays)
    )
    return state


def _outlook(state: PartitionedLevel) -> Score:
    """The merit, less what finer levels will gain by smoothing the borders that are new."""
    level, goal, found = state.level, state.goal, merit(state)
    new_borders = state.volume
    if goal.repartitions:
        cut = level.measure_edges(state.local_parts, goal.nparts).cut
        offsets, pins, weights, kinds = level.edges.select(cut[level.counted[cut]])
        old_parts = level.halo.extend(level.vertices.old_parts)[pins]
        low, high = (end.reduceat(old_parts, offsets[:-1]) for end in (np.minimum, np.maximum))
        new_borders = float(
            level.comm.allreduce((weights * level.kinds.in_volume[kinds])[low == high].sum())
        )
    smoothed = (1 - 1 / raggedness(goal.n_vertices / level.n_global)) * new_borders
    return found._replace(cost=found.cost - smoothed)
