"""Refinement's constants. Those that an effort sets are in `presets`."""

#: How far below the tolerances the multipliers aim, so that they settle inside them.
MARGIN = 0.002
#: The same for a limit that no move may cross; it only has to cover rounding and stale ghosts.
FIRM_MARGIN = 0.0003
#: Scales the penalty. Lower lets searches roam past the tolerances, and higher freezes them.
PENALTY_SCALE = 2.0
#: The share of the full step that multipliers take after a sweep. Full steps oscillate.
MULTIPLIER_STEP = 0.7
#: The share of the volume that a sweep must gain for another to be worth its time.
LEAST_GAIN = 0.001
#: No part drains below this share of the median's fullness: a starved part cuts little, and idles.
STARVED = 0.6
#: A search starts from a vertex whose best move loses up to this share of what a search may lose.
SEED_LOSS = 0.5
#: Fruitless moves are at most this share of a part, down to so many: more only use up the seeds.
LONGEST_SEARCH, SHORTEST_SEARCH = 0.1, 15
#: Seeds are taken best first, in so many grades to a gain of all a vertex's edges.
GRADES = 20
#: How often a sweep may try a vertex, which bounds its time.
MOST_VISITS = 8
#: Stale heads that the queue takes back before a move. Round a hub, each move makes all stale.
MOST_REQUEUED = 16
#: The adjacent parts that the gain cache keeps for a vertex. Mesh vertices rarely have more.
SLOTS = 8
#: What volume between nodes costs on top of volume between parts: enough to come first.
NODE_WEIGHT = 4.0
#: Vertices to a kernel call, so that an interrupt is soon seen.
BATCH = 2048
#: The seeds that a block is taken to have at a part's border, besides its own. Searches roam.
IDLE_SHARE = 0.05
#: The penalty's factor in the first sweeps of a new partition, which has no multipliers yet.
FIRST_PENALTY_FACTORS = (8.0, 4.0, 2.0)
