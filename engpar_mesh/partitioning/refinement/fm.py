"""Sweeps of local searches on all ranks at once, with a penalty on each part's loads.

This is the augmented Lagrangian method. Load above a threshold costs quadratically, and each sweep
lowers the threshold of a part that stays too heavy. Such a part pushes load onto its neighbours
even if they are full, which raises their multipliers in turn, so load crosses as many parts as it
must.

Ranks never undo each other's gains. An edge that spans ranks belongs, for one sweep, to the rank
with the earliest turn. Each rank, and each team of parts within it, gets a fraction of every
part's room; as the cost is convex, what the ranks gain is gained overall.
"""

from typing import Any

import numpy as np

from engpar_mesh.kernels.threads import even_runs, parallel_map
from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal
from engpar_mesh.partitioning.hypergraph.columns import is_constant, stored
from engpar_mesh.partitioning.hypergraph.level import own_rng
from engpar_mesh.partitioning.hypergraph.partitioned import PartitionedLevel
from engpar_mesh.partitioning.refinement import searches
from engpar_mesh.partitioning.refinement.gains import (
    EXCESS,
    NODE_WEIGHT,
    Costs,
    Penalty,
    new_connections,
)

#: How far below the tolerances the multipliers aim, so that they settle inside them.
MARGIN = 0.002
#: The same for a limit that no move may cross; it only has to cover rounding.
FIRM_MARGIN = 0.0003
#: Scales the penalty. Lower lets searches roam past the tolerances, and higher freezes them.
PENALTY_SCALE = 3.0
#: Added to the vertices over those on the boundary, so that small parts also feel the penalty.
FLOOR = 4
#: A search may look at so many times the edges of as many average vertices as it may move.
EDGES = 8
#: A search starts from a vertex whose best move loses up to this share of what a search may lose.
SEED_LOSS = 0.5
#: The share of the full step that multipliers take after a sweep. Full steps oscillate.
MULTIPLIER_STEP = 0.7
#: The share of the volume that a sweep must gain for another to be worth its time.
LEAST_GAIN = 0.001
#: No part drains below this share of the median's fullness: a starved part cuts little, and idles.
STARVED = 0.6
#: Threads search so many teams of parts, each with at least so many vertices.
MOST_TEAMS, SMALLEST_TEAM = 32, 512
#: Fewer seeds than this are searched as one team, which has all the room.
FEWEST_SEEDS = 500
#: So many teams become one for the seeds at their junctions.
MERGED_TEAMS = 4


def refine(state: PartitionedLevel, context: Context, aim: Goal | None = None) -> None:
    """Sweep until it no longer pays. Between ranks, it takes two sweeps to try every vertex."""
    for _ in range(context.preset.sweeps):
        gain = sum(sweep(state, context, aim) for _ in range(min(state.level.comm.size, 2)))
        if gain <= LEAST_GAIN * _unit(state):
            return


def sweep(
    state: PartitionedLevel, context: Context, aim: Goal | None = None, margin: float = MARGIN
) -> float:
    """Search once from every promising vertex, adjust the multipliers, and return the gain."""
    aim = aim or state.goal
    even, margins = aim.even_loads(state.loads), margin + reserves(state, aim)
    coefficients, limits = _coefficients(state, even), _limits(aim, even, margins)
    firm = [column for columns in aim.criteria[: aim.n_firm] for column in columns]
    thresholds = limits - state.multipliers / coefficients
    penalty = _penalty(state, aim, even, thresholds, coefficients, firm)
    gain = _search(state, context, penalty, state.loads > limits, True)
    if state.level.kinds.n_loads:
        limits = _limits(aim, aim.even_loads(state.loads), margins)
    step = MULTIPLIER_STEP * coefficients * (state.loads - limits)
    state.multipliers = np.maximum(state.multipliers + step, 0.0)
    return gain


def reserves(state: PartitionedLevel, aim: Goal) -> Array:
    """Per column, what a strict coarse level leaves of the tolerance for the finer ones.

    An edge type's loads fall as the borders grow smooth, and not evenly on all parts.
    """
    is_edge_load = np.arange(len(aim.tolerances)) < state.level.kinds.n_loads
    is_kept = is_edge_load & (aim.is_strict and not state.is_final)
    return np.asarray(is_kept * (aim.finite_tolerances - 1) / 2)


def relieve(state: PartitionedLevel, context: Context, aim: Goal, urgency: float) -> None:
    """Take load off the parts that are over a tolerance, and put no other part over one."""
    even = aim.even_loads(state.loads)
    coefficients, is_over = _coefficients(state, even), state.loads > _limits(aim, even, 0.0)
    thresholds = _limits(aim, even, MARGIN) - state.multipliers / coefficients
    thresholds[is_over] = _limits(aim, even, FIRM_MARGIN)[is_over]
    coefficients[is_over] *= urgency
    penalty = _penalty(state, aim, even, thresholds, coefficients, aim.columns)
    _search(state, context, penalty, is_over, False)


def _unit(state: PartitionedLevel) -> float:
    """What the cut costs. With no volume to go by, any unit will do."""
    cost = state.volume + NODE_WEIGHT * state.node_volume
    return float(max(cost, state.goal.migration_weight * 1e-3) or 1.0)


def _coefficients(state: PartitionedLevel, even: Array) -> Array:
    """Overload is mended by moving boundary vertices, so the fewer they are, the more it costs."""
    stakes = _unit(state) * (1 / state.boundary_share + FLOOR) + 10 * state.goal.migration_weight
    return np.asarray(
        PENALTY_SCALE * state.steepness * stakes * state.goal.targets[:, :1] / even**2
    )


def _limits(aim: Goal, even: Array, margin: float | Array) -> Array:
    """The loads to stay below."""
    tolerances = aim.finite_tolerances
    limits = even * (tolerances - np.minimum(margin, (tolerances - 1) / 2))
    return np.asarray(np.minimum(limits, np.maximum(aim.capacities(even), even)))


def _penalty(
    state: PartitionedLevel,
    aim: Goal,
    even: Array,
    thresholds: Array,
    coefficients: Array,
    firm: list[int],
) -> Penalty:
    comm, counts, terms = state.level.comm, state.own_counts, np.empty((*even.shape, 3))
    terms[..., 0], terms[..., 1], terms[..., 2] = state.loads - thresholds, coefficients, np.inf
    if firm:
        ceilings = np.maximum(_limits(aim, even, FIRM_MARGIN), state.loads) - thresholds
        terms[:, firm, 2] = ceilings[:, firm]
    fullness = (state.loads / even)[:, aim.columns].max(axis=1) + 1e-300
    spare = np.maximum(1 - STARVED * np.sort(fullness)[len(even) // 2] / fullness, 0.0)
    claims = counts * comm.size + comm.rank  # the rank with the most vertices of a part keeps one
    most = counts - (claims == comm.allreduce(claims, "max"))
    return Penalty(terms, np.minimum(most, np.ceil(counts * spare).astype(np.int64)))


def _search(
    state: PartitionedLevel, context: Context, penalty: Penalty, is_over: Array, explores: bool
) -> float:
    """Search from the heavy parts' borders, and if it `explores`, wherever there was change."""
    level, goal, preset, nparts = state.level, state.goal, context.preset, state.goal.nparts
    weights, sizes, old_parts = map(stored, level.vertices[:3])
    costs = Costs(
        weights, level.kinds.n_loads, old_parts, sizes, goal.migration_weight, goal.node_size or 0
    )
    is_heavy = np.asarray(is_over.any(axis=1))
    status, n_kinds = _locks(state, context), len(level.kinds.in_volume)
    labels = searches.Labels(
        state.local_parts,
        state.on_boundary,
        state.is_fresh,
        state.gains,
        status,
        np.zeros(1, np.uint8),
    )
    # In small parts, long searches only use up the seeds.
    longest = min(preset.fruitless_moves, max(level.n_global // nparts // 10, 15))
    n_edges = (
        EDGES
        * longest
        * (len(level.arcs.heads) + len(level.hyperedges.pins))
        // max(level.n_owned, 1)
    )
    common = (
        level.topology,
        costs,
        labels,
        searches.Limits(
            longest,
            int(n_edges) + 1,
            preset.max_loss,
            SEED_LOSS * preset.max_loss,
            goal.connected is not None,
        ),
    )
    # Each team keeps numbers for every part, which must not outgrow the level.
    n_teams = max(min(level.n_owned // max(8 * nparts, SMALLEST_TEAM), nparts, MOST_TEAMS), 1)
    turns = np.zeros(nparts, np.uint8)
    if n_teams > 1:
        order = np.random.default_rng([level.n_owned, state.n_sweeps]).permutation(n_teams)
        turns = order.astype(np.uint8)[np.arange(nparts) * n_teams // nparts]

    def rate(run: tuple[int, int]) -> Array:
        seeds, scratch = np.empty((run[1] - run[0], 5), np.int32), new_connections(nparts, n_kinds)
        return seeds[
            : searches.rate(*common, penalty, is_heavy, explores, turns, run[0], scratch, seeds)
        ]

    seeds = np.concatenate(parallel_map(rate, even_runs(level.n_owned)))
    if level.comm.size > 1:
        work = np.bincount(seeds[:, 2:4].ravel(), minlength=nparts)
        penalty = _own_fraction(state, context, penalty, work, ~is_heavy & (not explores))
    rounds = [(seeds, 0 * turns)]
    if n_teams > 1 and len(seeds) > FEWEST_SEEDS:
        first, second, rest = (seeds[seeds[:, 4] == number] for number in range(3))
        # A seed between an earlier team and a later one gets two more chances, in larger teams.
        few = (np.arange(nparts) * -(-n_teams // MERGED_TEAMS) // nparts).astype(np.uint8)
        rounds = [(first, turns), (second, n_teams - 1 - turns), (rest, few), (rest, few[-1] - few)]
    changes, totals = np.zeros((nparts, len(goal.tolerances) + 1)), np.zeros(4)
    for some, table in rounds:
        if len(some):
            found = _search_teams(common, penalty, some, table)
            penalty.terms[..., EXCESS] += found[0][:, :-1]
            penalty.removable[...] += found[0][:, -1].astype(np.int64)
            changes, totals = changes + found[0], totals + found[1]
    return _book(state, changes, totals)


def _search_teams(
    common: tuple[Any, ...], penalty: Penalty, seeds: Array, turns: Array
) -> tuple[Array, Array]:
    """One round, with a turn for each part. Returns the sums of what the teams changed."""
    (topology, costs, labels, limits), n_teams, nparts = common, int(turns.max()) + 1, len(turns)
    keys, fractions, starts = (
        seeds[:, 1].astype(np.uint16),
        np.ones((1, nparts)),
        np.array([0, len(seeds)]),
    )
    if n_teams > 1:
        labels = labels._replace(turns=np.empty(len(labels.parts), np.uint8))
        searches.look_up(turns, labels.parts, labels.turns)
        teams = turns.take(seeds[:, 2])
        keys |= teams.astype(np.uint16) << 8
        ends = seeds[:, 2:4] + (teams.astype(np.intp) * nparts)[:, None]
        # A team's fraction of a part's room is its share of the seeds there; searches roam, too.
        work = np.bincount(ends.ravel(), minlength=n_teams * nparts).reshape(n_teams, -1)
        fractions, starts = (
            (work + 0.05) / (work + 0.05).sum(axis=0),
            np.r_[0, work.sum(axis=1).cumsum() // 2],
        )
    vertices = seeds[:, 0].take(np.argsort(keys, kind="stable"))
    changes, totals = (
        np.empty((n_teams, nparts, penalty.terms.shape[1] + 1)),
        np.zeros((n_teams, 4)),
    )

    def search(rows: slice) -> None:
        scratch = searches.new_scratch(penalty, len(topology.in_volume))
        own = (
            vertices,
            starts[rows.start :],
            rows.start,
            fractions[rows],
            scratch,
            changes[rows],
            totals[rows],
        )
        searches.search_teams(topology, costs, labels, limits, penalty, *own)

    # Teams differ in their work, so threads take them one at a time, those with most seeds first.
    tasks = [slice(0, n_teams)]
    if n_teams > 1 and len(even_runs(64 * len(seeds))) > 1:
        tasks = [slice(team, team + 1) for team in np.argsort(-np.diff(starts)).tolist()]
    parallel_map(search, tasks)
    return changes.sum(axis=0), totals.sum(axis=0)


def _locks(state: PartitionedLevel, context: Context) -> Array:
    """A status per vertex, which marks those that stay where they are in this sweep."""
    level, status = state.level, np.zeros(state.level.n_local, np.uint8)
    if not is_constant(level.vertices.fixed) or level.vertices.fixed[0] >= 0:
        status[: level.n_owned][level.vertices.fixed >= 0] = searches.LOCKED
    if level.comm.size > 1:
        state.turns = -state.turns if state.n_sweeps % 2 else context.rng.permutation(state.turns)
        status[level.waiting(state.turns)] = searches.LOCKED
    state.n_sweeps += 1
    return status[: level.n_owned]


def _own_fraction(
    state: PartitionedLevel, context: Context, penalty: Penalty, work: Array, is_whole: Array
) -> Penalty:
    """This rank's fraction of each part's room: its share of the work at that part's border.

    Where `is_whole`, a fraction might not hold one vertex, so ranks draw lots for it all.
    """
    comm, work = state.level.comm, work + 1e-3 * state.own_counts + 1e-9
    if is_whole.any():
        lots = work / own_rng(comm, context.rng).exponential(size=len(work))
        work[is_whole & (lots < comm.allreduce(lots, "max"))] = 1e-9
    each = (work / comm.allreduce(work))[:, None, None]
    return Penalty(penalty.terms * each ** [1, -1, 1], penalty.removable)


def _book(state: PartitionedLevel, changes: Array, totals: Array) -> float:
    """Tell the other ranks what this one did, learn what they did, and return the gain."""
    state.own_counts += changes[:, -1].astype(np.int64)
    # One reduction for all of it, since each costs a large machine its latency.
    sums = state.level.comm.allreduce(np.concatenate([totals, changes.ravel()]))
    (volume, node_volume, moved, gain), changes = sums[:4].tolist(), sums[4:].reshape(changes.shape)
    state.loads += changes[:, :-1]
    state.counts += changes[:, -1].astype(np.int64)
    state.volume, state.node_volume = state.volume + volume, state.node_volume + node_volume
    state.moved += moved
    state.update_ghosts()
    if state.level.has_long_edges:
        state.measure()
    state.remember()
    return float(gain)
