"""The search's constants."""

from types import SimpleNamespace

T = SimpleNamespace(seed=0.5, stiff=20.0, margin=0.002, step=0.5, per=30, size=5, pat=30)
T.depth, T.sweeps, T.least, T.tries, T.cost, T.floor, T.size0 = 0.6, 6, 0.001, 4, 0.5, 3000, 5
T.trace = T.judge = lambda *_: None
T.split = 8
T.power, T.a, T.stiff, T.tries, T.size, T.size0 = 0.5, 0, 5.0, 1, 3, 5
T.mg, T.grow, T.step = 0.5, 1.3, 1.0
T.b, T.pf, T.fm = 0, 1.0, 0.002
T.kick, T.decay, T.pmax, T.stiff, T.mg, T.sweeps = 1.0, 1.0, 15, 2, 0.1, 8
T.cycles, T.vain, T.soft, T.rel, T.grow, T.pmax, T.mg, T.fm, T.step = (
    12,
    3,
    3,
    5,
    2.0,
    16,
    0.3,
    0.0003,
    0.7,
)
T.soft = 4
T.budget, T.tries, T.p0, T.band = 20000, 8, (8.0, 4.0, 2.0), True
T.qsize0, T.qsize, T.qbudget, T.qsweeps, T.qpat, T.qdepth = 8, 4, 5000, 1, 20, 0.4
T.rough = 0
T.rough = 0.13
T.starve = 0.6
