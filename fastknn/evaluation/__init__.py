"""Measure models on ratings that they have not seen.

`comparison.evaluate` is the public function. `splits` chooses the ratings to hold out, as one or more folds.
`measures` fits a model on a fold, and sums its errors or its hits for each user, so that users can be resampled.
`given` reads the lists or predictions of another tool, which are judged as a model's would be.
"""
