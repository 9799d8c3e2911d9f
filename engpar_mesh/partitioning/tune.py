"""The search's constants."""

from types import SimpleNamespace

T = SimpleNamespace(seed=0.5, stiff=20.0, margin=0.002, step=0.5, per=30, size=5, pat=30)
T.depth, T.sweeps, T.least, T.tries, T.cost, T.floor, T.size0 = 0.6, 6, 0.001, 4, 0.5, 3000, 5
T.trace = T.judge = lambda *_: None
