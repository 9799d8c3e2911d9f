"""The constants of coarsening. Those that an effort sets are in `presets`."""

#: A graph this small is solved as it is.
WHOLE_UP_TO = 500
#: The coarsest level's vertices, in all and per part: enough for starts to differ and to balance.
COARSEST, COARSEST_PER_PART = 3000, 30
#: A small graph still shrinks so many times, if that leaves so many vertices a part.
LEAST_REDUCTION, FEWEST_PER_PART = 4, 8
#: A level within this factor of the size wanted is not worth another.
NEAR_ENOUGH = 1.3
#: A cluster may weigh so many times the coarsest level's average, which keeps balance in reach.
HEAVIEST_CLUSTER = 3
#: A level that keeps more than this share of the vertices ends the coarsening.
LEAST_SHRINKAGE = 0.95
#: Coarse levels turn edges of up to so many pins into cliques, whose pairs merge into far fewer.
LONGEST_SPLIT = 8
#: A cut round clusters of n vertices is about n to this power longer than it will be once refined.
RAGGEDNESS_POWER = 0.13

#: Rating every pin of a long edge would take quadratic time, and says little.
MOST_PINS_RATED = 32
#: Vertices are visited in runs this long, which stay in the cache.
RUN = 256
#: Vertices to a kernel call, so that an interrupt is soon seen.
BATCH = 100_000
#: A cluster takes no neighbour rated below this share of its best, so that it stays compact.
WEAKEST_MEMBER = 0.3
#: If more than this share of the vertices is left, those with no cluster are paired anyway.
STALLED = 0.8

#: A band is at least so many edges deep, to leave the searches room.
FEWEST_HOPS = 3
#: Its weight over the overload: both sides of a border are kept, and not every border is of use.
BAND_PER_OVERLOAD = 5
#: Below this `migration_cost`, the best answer may lie far from the boundaries.
LOWEST_COST_FOR_A_BAND = 0.25
