"""From the cells of a table to ratings, whether a file or a frame holds them.

A source presents its table as a `Grid`. Reading it takes three steps:

    1. layout.py   Is it long, with a row for each rating, or wide, with a column for each item?
    2. long        roles.py tells which column is what, long.py reads them, and clock.py finds the times.
       wide        wide.py finds the column of labels, and extras.py leaves out totals, years and the like.
    3. both        labels.py and values.py turn whole columns into labels and numbers.

Choices rest on the columns' names and on a sample of rows; cells.py says what one cell holds. Where two readings
are plausible, the reader raises a `TableError` that names the option which settles it. It does not guess.
"""
