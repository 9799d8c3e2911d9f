"""The constants of flow-based refinement. Those that an effort sets are in `presets`."""

#: A search for a cut gives up after so many steps an arc, or in all: about half a second.
STEPS_PER_ARC, MOST_STEPS = 200, 60_000_000
LEAST_GAIN = 0.001
SHARE = 0.4
PRICE = 1.0
MOST_PINS = 2_000_000
STRETCH = 0.0
