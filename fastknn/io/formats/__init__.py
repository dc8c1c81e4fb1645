"""From a file's bytes to its cells, or to a bare matrix. Nothing here knows what the cells mean.

source.py opens a file and tells its format, and each other module reads one format.
"""
