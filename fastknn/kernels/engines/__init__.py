"""The engines: ways to bring two rows' columns together. None knows the metric or the reducer.

Each takes one row at a time from its *broadcast side*, repeats its values (x) in every lane of a vector, and pairs
them with a vector of rows (y) from its *vector side*. As every metric is symmetric, either side may hold the
queries, and in a self-join both do. Each adds a pair's columns in rising order with the same instructions, so all
give the same bits.

A row has a *position* in an engine's packed order, and an *id*, which is its number before packing.
"""
