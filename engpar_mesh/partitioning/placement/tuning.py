"""The constants that decide when the working copy moves to other ranks."""

#: A rank with more than so many times the mean of the vertices keeps the others waiting.
MOST_UNEVEN = 1.6
#: With more than this share of the edges between ranks, clusters and searches are hemmed in.
MOST_CUT = 0.12
#: Moving pays only if it leaves less than this share of the edges between ranks.
WORTH_MOVING = 0.7
#: A cube's half of its border is three times its cross-section. Below twice that, no move will pay.
BORDER_PER_SECTION = 6.0
#: Regions are dealt out whole, so a team of ranks needs enough of them for an even share.
REGIONS_PER_TEAM = 128
#: Bounds the graph that one rank deals out. Fewer would add rounds, and make borders more ragged.
TEAMS_PER_TEAM = 16
#: The teams' imbalances multiply, over four rounds on 65,536 ranks.
TEAM_TOLERANCE = 1.03
#: Each hop of their growth is a round of messages, which a thin strand would make endless.
MOST_HOPS = 100
