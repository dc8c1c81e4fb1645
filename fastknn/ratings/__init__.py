"""Ratings: values with labelled users and items, and the way to them from any table.

    ratings.py        `Ratings`, its constructors, and `as_ratings` for whatever a model is given
    tables/           From a table's cells to ratings. Files and frames share it, so they give the same result.
    frames.py         A pandas, Polars or Arrow frame as such a table (`fastknn.io` does the same for files)
    pairs.py          Pairs of a user and an item, such as those to predict
    options.py        What a caller may say about a table; errors.py is what the readers say back
    column_names.py   The usual names of columns
    labels.py         Checking the labels of users and items, and finding them again
    events.py         Merging the repeats in a log; times.py reads its times
    marks.py          Numbers that may stand for "not rated"
    feedback.py       Whether the values are stars, counts or signed

Nothing here needs Arrow or Numba.
"""
