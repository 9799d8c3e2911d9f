"""The constants that decide when the working copy moves to other ranks."""

#: A rank with more than so many times the mean of the vertices keeps the others waiting.
MOST_UNEVEN = 1.6
#: With more than this share of the edges between ranks, clusters and searches are hemmed in.
MOST_CUT = 0.12
#: Moving pays only if it leaves less than this share of the edges between ranks.
WORTH_MOVING = 0.7
#: Regions are dealt out whole, so a rank needs enough of them for an even share.
REGIONS_PER_RANK = 128
#: Each hop of their growth is a round of messages, which a thin strand would make endless.
MOST_HOPS = 100
