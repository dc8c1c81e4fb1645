"""Compiled code only: arrays in, arrays out.

A search's kernel is an engine, a metric and a reducer, compiled together::

    engines/      bring two rows' columns together, and offer the finished distances to a reducer
    summing.py    what an engine gives a metric to add with; the metrics are in `fastknn.metrics.definitions`
    fallback.py   measures a pair again if its sums were ill-conditioned
    reducers/     keep the top k, the pairs within a radius, or a matrix

`scoring/` and `imputation/` hold the inner loops of the models, and `rows.py` the passes over plain rows. All are
written with the vectors of `simd/`, and compiled and cached by `jit.py`.
"""
