"""Searches in tiles: because the rows are in a file or on a cluster, or the result goes out in blocks.

`tiles` gives their order. `mapped` runs them on threads, and `remote` states them for a cluster; both leave a tile of
a self-join to `across`. `shares` splits a self-join among workers that each hold all the rows. `blocks` writes the
matrices that no kernel can write in place.
"""
