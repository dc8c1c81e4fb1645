"""The four algorithms, which differ in the base that they measure ratings from."""

from typing import Any

from ...scoring.centers import Center, Side
from ...search.matrix import Matrix
from .base import NeighborAlgorithm


class KNNBasic(NeighborAlgorithm):
    """Predict the neighbours' mean rating, weighted by similarity, as `surprise.KNNBasic` does.

    Parameters
    ----------
    k : int, default 40
        The most neighbours to use. Only those with a positive similarity count.
    min_k : int, default 1
        With fewer, the prediction is impossible, and so the global mean.
    sim_options : dict, optional
        `name` ("msd", "cosine", "pearson" or "pearson_baseline"), `user_based`, `min_support` and `shrinkage`.
    verbose : bool, default True
        Whether `fit` prints a line.
    bsl_options : dict, optional
        For the baselines of "pearson_baseline": `method` ("als" or "sgd"), `n_epochs`, and `reg_u` and
        `reg_i`, or `reg` and `learning_rate`.
    n_jobs : int, optional
        Threads. All usable cores by default.
    """

    _needs_neighbors = True

    def _fit_center(self, rows: Matrix, holders: Matrix) -> Center:
        return Center("global", "user", 0.0, Side.of(len(rows)), Side.of(len(holders)))


class KNNWithMeans(NeighborAlgorithm):
    """Predict from how far neighbours rate above their own means, as `surprise.KNNWithMeans` does.

    The parameters are those of `KNNBasic`. With fewer than `min_k` neighbours it predicts the mean.

    Attributes
    ----------
    means : ndarray of shape (n_x,)
    """

    def _fit_center(self, rows: Matrix, holders: Matrix) -> Center:
        center = Center.fit("mean", "user", rows, holders)
        self.means = center.mean + center.users.offsets[:-1]
        return center


class KNNWithZScore(NeighborAlgorithm):
    """Predict from the z-scores of neighbours' ratings, as `surprise.KNNWithZScore` does.

    The parameters are those of `KNNBasic`. With fewer than `min_k` neighbours it predicts the mean.

    Attributes
    ----------
    means, sigmas : ndarray of shape (n_x,)
    overall_sigma : float
        The deviation of all ratings, which stands in for a deviation of 0.
    """

    def _fit_center(self, rows: Matrix, holders: Matrix) -> Center:
        center = Center.fit("zscore", "user", rows, holders)
        self.means, self.sigmas = center.mean + center.users.offsets[:-1], center.users.spreads[:-1]
        self.overall_sigma = float(rows.values.std())
        self.sigmas[self.sigmas == 0] = self.overall_sigma  # A view, so the center sees it too.
        return center


class KNNBaseline(NeighborAlgorithm):
    """Predict from how far neighbours rate above a baseline, as `surprise.KNNBaseline` does.

    The parameters are those of `KNNBasic`. With fewer than `min_k` neighbours, or an unknown user or
    item, it predicts what is known of the baseline.

    Attributes
    ----------
    bu, bi : ndarray of shape (users,) and (items,)
        The biases. `bx` and `by` are the same, with the compared side first.
    """

    _needs_known_ids = False

    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: dict[str, Any] | None = None,
        bsl_options: dict[str, Any] | None = None,
        verbose: bool = True,
        *,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(k, min_k, sim_options, verbose, bsl_options=bsl_options, n_jobs=n_jobs)

    def _fit_center(self, rows: Matrix, holders: Matrix) -> Center:
        self.bu, self.bi = self.compute_baselines()
        self.bx, self.by = self.switch(self.bu, self.bi)
        return self._baseline_center(rows)
