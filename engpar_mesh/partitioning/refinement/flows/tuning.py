"""The constants of flow-based refinement. Those that an effort sets are in `presets`."""

#: A search for a cut gives up after so many steps an arc, or in all: about half a second.
STEPS_PER_ARC, MOST_STEPS = 200, 60_000_000
#: The share of the volume that a round must gain for another to be worth its time.
LEAST_GAIN = 0.001
#: A corridor takes at most this share of a part's vertices, so that the rest anchors the cut.
WIDEST_CORRIDOR = 0.4
#: The pins on each side of a corridor, which bounds a network's memory.
MOST_PINS = 2_000_000
