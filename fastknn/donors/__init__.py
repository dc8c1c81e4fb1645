"""The k nearest rows among those that have a cell's column, which lend it their values: the cell's donors.

This is what the plain methods of `Predictor` and `impute`, and their drop-ins, have in common. A column's postings
list the rows that have it. `selection` picks each cell's donors from those, by the distances of an `Index`.
`weighting` turns the picks into a mean or, through `majority`, a vote. `methods` tells from a call's options whether
it means the plain method or the default one.
"""
