"""One attempt at a goal: a multilevel cycle, then whatever the finest level still needs."""

from dataclasses import replace
from typing import NamedTuple

from engpar_mesh.parallel.arrays import Array
from engpar_mesh.partitioning.balancing import tuning
from engpar_mesh.partitioning.balancing.strays import strays_of
from engpar_mesh.partitioning.balancing.tolerances import Balancer
from engpar_mesh.partitioning.bounds import is_overloaded_by_a_hub
from engpar_mesh.partitioning.context import Context
from engpar_mesh.partitioning.goal import Goal, Score
from engpar_mesh.partitioning.hypergraph.level import Level
from engpar_mesh.partitioning.hypergraph.state import State
from engpar_mesh.partitioning.multilevel import Multilevel, Proposal, direct_start


class Solution(NamedTuple):
    """Labels for the finest level."""

    parts: Array
    score: Score


def judged(state: State) -> Solution:
    """The state's labels with their whole score. Collective."""
    score = state.score()
    if state.goal.connected is not None:
        score = score._replace(strays=strays_of(state.level, state.goal, state.parts).extra)
    return Solution(state.parts, score)


def attempt(finest: Level, goal: Goal, repartitions: bool, context: Context) -> Solution:
    """Collective."""
    balancer = _balanced(finest, goal, repartitions, context)
    is_large = finest.n_global > tuning.MOST_ALWAYS_TRADED
    if is_large and not repartitions and _may_gain_by_trades(balancer):
        # Trades cannot mend every layout, and a second one is rarely as unlucky.
        second = _balanced(finest, goal, repartitions, context.quiet())
        balancer = min(balancer, second, key=lambda each: each.score)
    return _finished(balancer, context)


def combined(finest: Level, goal: Goal, best: Array, other: Array, context: Context) -> Solution:
    """Refine `best` again on all levels, where it can take over `other`'s borders. Collective."""
    balancer = Balancer(finest, goal, context.preset, context.rng)
    balancer.balance(*Multilevel(goal, True, context).v_cycle(finest, best, other))
    return _finished(balancer, context)


def _balanced(finest: Level, goal: Goal, repartitions: bool, context: Context) -> Balancer:
    balancer = Balancer(finest, goal, context.preset, context.rng)
    for proposal in Multilevel(goal, repartitions, context).cycle(finest):
        balancer.balance(*proposal)
    if (
        not repartitions
        and (direct := direct_start(finest, goal, balancer.score, context)) is not None
    ):
        balancer.balance(direct, None)
    scattering = replace(goal, stray_weight=0.0)
    if goal.stray_weight and _may_gain_by_trades(balancer):
        for proposal in Multilevel(scattering, True, context.quiet()).cycle(finest):
            balancer.balance(*proposal)
    for room in tuning.TRADING_ROOMS:
        if not _may_gain_by_trades(balancer):
            break
        for proposal in _traded(finest, scattering.tightened(room), balancer.parts, context):
            balancer.balance(*proposal)
    return balancer


def _finished(balancer: Balancer, context: Context) -> Solution:
    """The balancer's best labels, once they have been mended as far as they can be."""
    balancer.enforce()
    balancer.connect()
    if balancer.goal.connected is None:
        return Solution(balancer.parts, balancer.score)
    return _connected(balancer.level, balancer.goal, balancer.parts, context)


def _may_gain_by_trades(balancer: Balancer) -> bool:
    """Whether several criteria are at odds, and trades are worth a try."""
    level, goal = balancer.level, balancer.goal
    in_vertices = max(balancer.score.misses) * level.n_global / goal.nparts
    is_cheap = level.n_global <= tuning.MOST_ALWAYS_TRADED and not goal.is_eased
    if len(goal.columns) == 1 or in_vertices <= tuning.FEWEST_TRADED * (not is_cheap):
        return False
    return not is_overloaded_by_a_hub(level, goal)


def _traded(finest: Level, goal: Goal, parts: Array, context: Context) -> list[Proposal]:
    stuck = finest.with_vertices(finest.vertices._replace(old_parts=parts))
    return Multilevel(goal, True, context.quiet()).cycle(stuck, trades=True)


def _connected(finest: Level, goal: Goal, parts: Array, context: Context) -> Solution:
    """Absorb the strays and balance by turns, leaving ever more room for the next strays."""
    best = judged(State(finest, goal, parts))
    for turn in range(tuning.CONNECTING_ROUNDS):
        if (whole := strays_of(finest, goal, parts).absorbed()) is not None:
            parts = whole
            best = min(best, judged(State(finest, goal, parts)), key=lambda found: found.score)
        if not best.score.strays or (whole is None and not turn):
            break
        state, tight = State(finest, goal, parts), goal.tightened(tuning.CONNECTING_ROOM**turn)
        proposals, balancer = (
            [Proposal(parts, None)],
            Balancer(finest, tight, context.preset, context.rng),
        )
        if turn % 2:
            # Load must go further than refinement carries it. Moving now costs nothing.
            dear = replace(tight, migration_weight=0.0, stray_weight=state.volume)
            stuck = finest.with_vertices(finest.vertices._replace(old_parts=parts))
            proposals = Multilevel(dear, True, context.quiet()).cycle(stuck)
        for proposal in proposals:
            balancer.balance(*proposal)
        parts = balancer.parts
        best = min(best, judged(State(finest, goal, parts)), key=lambda found: found.score)
    return best
