"""The inner loops of the blend: a Gaussian's conditional means, a low-rank model, and regressions among neighbours.

All rest on the few operations of `algebra`, and not on BLAS, whose bits can change with its number of threads.
"""
