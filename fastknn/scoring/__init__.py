"""Models of ratings: `Recommender` lists items, `Predictor` estimates ratings, and `similar_*` find neighbours.

A recommender is fitted and asked in these steps, each in its own module:

    ratings ─ history ─┬─ links (item neighbours) ─ regression (their weights) ─┐
                       └─ recency (ages), popularity (trend) ───────────────────┴─ lists ─ ranking ─ Table

`recommender` is the public class, and `lists` the fitted state behind it. `people` reads those who were not fitted,
and `filters` the items that may be listed. `explanations` and `similar_table` answer the other questions.

A predictor measures ratings from a base (`centers`), and shifts it by `item_vote` or by `neighbor_mean`.

Every large result is a `job.Job`: keys, and a function from any run of them to tables. That one form serves memory,
files, folders and clusters. `storage` saves and loads the fitted models.
"""
