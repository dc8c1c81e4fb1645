"""Filling the gaps of a table.

`imputer` has the public names. It reads the table through a `schema`, hands its numbers to one of two methods, and
writes the result back in the table's own form.

- `neighbors` is the plain method: the mean, or the vote, of the k nearest rows.
- `blend` is the default. It turns the columns into standardised `features`, makes several estimates of each gap,
  and mixes them by `shares` that it learns on known cells. `by_column` makes those estimates from a `gaussian` and
  a search for each column. Where that would cost too much, `by_factors` makes them from a model of `low_rank`.
"""
