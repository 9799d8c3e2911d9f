"""The constants of balancing. They bound its work by counts, so that results are reproducible."""

#: Cycles of a steeper penalty, and how many may pass without progress before giving up.
MOST_CYCLES, MOST_CYCLES_IN_VAIN = 12, 3
#: A cycle makes progress if it leaves less than this share of the lowest overload so far.
PROGRESS = 0.9
#: Labels are dropped if so many more cycles like the last would leave them dearer than the best.
CYCLES_OF_HOPE = 2
#: Multipliers need a few sweeps to carry load across full parts.
SWEEPS_PER_CYCLE = 4
#: Above this factor on the penalty, searches no longer move anything through a full part.
HIGHEST_PENALTY_FACTOR = 16.0
#: Each cycle aims lower by this much of an average vertex's share of a part.
MARGIN_STEP = 0.3
#: Steps that pass the last overload to neighbours with room, each so many times as urgent.
RELIEF_STEPS, RELIEF_GROWTH = 5, 5.0
#: Steps that pass overload across one more border, and how many may leave as much as there was.
MOST_LINKS, MOST_LINKS_IN_VAIN = 100, 12
#: Room that is more borders away than this is not looked for.
LONGEST_CHAIN = 30
#: A border nearer to room is worth this much of a vertex: enough to draw overload, and no more.
CHAIN_SLOPE = 0.5
#: The factor on the penalty meanwhile, at which a border is worth a move that adds volume.
CHAIN_URGENCY = 32.0
#: A miss of fewer vertices a part than this comes from their size, and trades rarely mend it.
FEWEST_TRADED = 4.0
#: A graph this small affords them anyway.
MOST_ALWAYS_TRADED = 4000
#: So many attempts may miss a tolerance, since each such takes many times as long.
MOST_MISSING_ATTEMPTS = 2
#: How uneven later criteria may become, in turn, while an earlier one is enforced.
EASINGS = (1.2, 1.5, 2.0, 3.0)
#: The share of the tolerances that each further attempt at several criteria plans to use.
TRADING_ROOMS = (0.5, 0.2, 0.1)

#: Rounds of packing, each of which must leave less than this share of the miss.
PACKING_ROUNDS, PACKING_PROGRESS = 4, 0.95
#: Every rank packs the same sample, so it must be small.
SAMPLE_PER_PART = 48
#: Vertices are bundled so that a part's overload is at most one in so many of its sample.
SAMPLE_PER_OVERLOAD = 3
#: The emptiest parts that a full one tries to trade with; more would rarely help.
PARTNERS = 32
#: Exchanges in one round of packing, each of which is a step in Python.
MOST_EXCHANGES = 20_000

#: Greedy packing places at most so many heavy vertices, which every rank holds.
MOST_PLACED = 1_000_000
#: The pairs of a vertex and a part that it may try: in all, and between looks for an interrupt.
MOST_PLACINGS, PLACINGS_AT_ONCE = 4e9, 50_000_000

#: Refinement after absorbing stray pieces may break off new ones.
ABSORBING_ROUNDS = 3
#: The rounds if the parts must be connected, and the share of the room that each leaves the next.
CONNECTING_ROUNDS, CONNECTING_ROOM = 8, 0.75
#: In `balance`, a part's first stray piece costs so many parts' shares of the volume. It is cheap
#: to make, but it stays and grows with every later call.
STRAY_PRICE = 4.0
#: Up to this `migration_cost`, a long run keeps its volume down with no look at a fresh partition.
HIGHEST_UNCHECKED_COST = 1.0
#: Above it, the cost falls with this power of a fresh volume over the start's. At 1 decay goes on.
DECAY_POWER = 4
#: The volume that a partition may grow by to lose its stray pieces.
WORTH_OF_CONNECTION = 1.03

#: Naming looks at so many overlaps of old and new parts in all, but at least so many a part.
OVERLAPS, FEWEST_OVERLAPS = 1 << 16, 4
#: So many parts are matched with names exactly, which takes time in their square.
MOST_MATCHED = 1024
#: Of more, those that overlap most pair off first. A round usually halves what is left.
PAIRING_ROUNDS = 32
