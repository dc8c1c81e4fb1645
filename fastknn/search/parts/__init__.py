"""Searches in tiles: because the rows are in a file or on a cluster, or the result goes out in blocks."""
