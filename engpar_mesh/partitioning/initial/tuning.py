"""The constants of the first partitions. Those that an effort sets are in `presets`."""

#: What it costs load to leap to a distant part, in borders crossed. Each suits some inputs.
STRAIGHT, MIXED, DIFFUSING = 1.3, 2.6, 50.0
#: Refinement alone copes with this much overload, over the tolerance.
SLIGHT_OVERLOAD = 0.1
#: The shares of each allowance that METIS and the load flows use; the rest absorbs their errors.
METIS_ROOM, FLOW_ROOM = 0.8, 0.9
#: A new part first takes a piece of one other, to this share of its load; then both draw on more.
GROWTH_FLOORS = (0.45, 0.8)
#: What a narrow border adds to the cost of crossing, since a flow through it makes a long finger.
NARROW_BORDER_COST = 0.2
#: A flow within this share of its amount is complete, and looks for no lighter vertex.
FLOW_SHORTFALL = 0.1
#: For METIS, a longer edge becomes a chain: its clique would have too many pairs.
LARGEST_CLIQUE = 24
#: With fewer vertices a part than this, METIS leaves parts empty, and says so on standard output.
FEWEST_PER_PART = 4
#: Parts of up to so many vertices leave a search little room, so blocks of ids compete too.
MOST_PER_TINY_PART = 8
#: Every labelling is tried if that takes at most so many steps: a tenth of a second.
MOST_ENUMERATED = 4e7
#: On a graph that is solved as it is, so many starts may miss a tolerance. Each such takes long.
MOST_MISSING_STARTS = 4
#: A graph of up to so many pins also gets starts of its own, for a few hundredths of a second.
MOST_PINS_FOR_DIRECT = 50_000
#: Beyond so many parts, the starts fall with the logarithm.
MOST_PARTS_FOR_ALL_STARTS = 8
#: A swept bisection tries so many directions, in coordinates from the hops to so many vertices.
SWEEP_DIRECTIONS, SWEEP_PIVOTS = 100, 8
#: Refinement mends a share that is this far out, so the shortest of such cuts is taken.
SWEEP_ERROR = 0.01
#: Each round of coordinate bisection narrows a cut down to one of so many bins, in one reduction.
BINS = 32
#: A box is cut into a grid of its parts unless they would be so many times longer than wide.
MOST_ELONGATION = 3.2
#: Boxes are tried if on the coarsest level they cut at most so many times what the best start does.
BOXES_MARGIN = 1.3

#: More parts than this are made in groups, so that the level which every rank holds stays small.
MOST_PARTS_AT_ONCE = 100
#: The parts in a group, and the most groups at once.
PARTS_PER_GROUP = 64
#: The share of each allowance that the groups may use up.
GROUP_ROOM = 0.4
#: On a level with more vertices than this, each group gets fewer starts.
TRIED_VERTICES = 4000
#: Groups of existing parts may differ so much in number, to have short borders.
UNEVEN_GROUPS = 1.2
