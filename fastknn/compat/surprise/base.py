"""What the four algorithms share: an estimate is a base plus the neighbours' weighted residuals."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from surprise import Prediction, PredictionImpossible
from surprise.prediction_algorithms.knns import SymmetricAlgo

from ...kernels.scoring.weights import SimilarityScale
from ...scoring.centers import Center, Side
from ...scoring.compressed import parts
from ...scoring.weighting import Weighting
from ...search.matrix import Matrix
from ...search.options import check_count
from .similarities import Similarity, SurpriseDonors, SurpriseIndex
from .trainset import fit_biases, inner_ids, read_ratings

_ONE_MINUS_DISTANCE = SimilarityScale(unit=1.0, p=1.0, columns=1.0, noise=0.0)
_UNKNOWN = "The trainset lacks this user or this item."
_TOO_FEW = "Fewer than min_k neighbors are similar."


class NeighborAlgorithm(SymmetricAlgo):
    """The base of the four look-alikes.

    Its rows are users, or items if `user_based` is false. A `Center` here calls the rows its users either way.
    """

    _needs_neighbors = False
    """Whether a prediction with fewer than `min_k` neighbours is impossible, rather than the base."""
    _needs_known_ids = True

    def __init__(
        self,
        k: int = 40,
        min_k: int = 1,
        sim_options: dict[str, Any] | None = None,
        verbose: bool = True,
        *,
        bsl_options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            sim_options=dict(sim_options or {}), bsl_options=dict(bsl_options or {}), verbose=verbose
        )
        self.k, self.min_k, self.n_jobs = k, min_k, n_jobs

    def fit(self, trainset: Any) -> Self:
        """Index a Surprise `Trainset`. Similarities are computed when predictions need them."""
        if type(self).compute_similarities is not NeighborAlgorithm.compute_similarities:
            raise TypeError(
                "fastknn cannot use another compute_similarities; subclass Surprise's own algorithm"
            )
        self._counts()
        similarity, user_based = Similarity.of(self.sim_options), self.sim_options["user_based"]
        rows, holders = read_ratings(trainset, user_based)
        super().fit(trainset)
        self._ratings: tuple[Matrix, Matrix] | None = rows, holders
        self._matrix: np.ndarray | None = None
        self._center = self._fit_center(rows, holders)
        holders = replace(holders, values=self._center.residuals(holders))
        if similarity.name == "pearson_baseline":
            center = self._baseline_center(rows)
            # Seen from the other side, the rows are the holders.
            rows = replace(rows, values=replace(center, by="item").residuals(rows))
        self._ratings = None  # From here on, only the residuals need memory.
        index = SurpriseIndex(rows, **similarity.options, n_jobs=self.n_jobs)
        self._donors = SurpriseDonors(index, rows, holders)
        if self.verbose:
            print(
                f"Indexed {len(rows):,} {'users' if user_based else 'items'} for the {similarity.name} similarity."
            )
        return self

    def compute_baselines(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `bu` and `bi`, of shapes (users,) and (items,), as `bsl_options` asks."""
        if self.bu is None:  # type: ignore[has-type]
            users, items = self.switch(
                *(self._ratings or read_ratings(self.trainset, self.sim_options["user_based"]))
            )
            self.bu, self.bi = fit_biases(self.trainset, users, items, self.bsl_options)
        return self.bu, self.bi

    def compute_similarities(self) -> np.ndarray:
        """Return a new matrix of all similarities, of shape (n_x, n_x). Predictions never need it."""
        return self._donors.all_similarities()

    @property
    def sim(self) -> np.ndarray:
        """All similarities, of shape (n_x, n_x): computed when first read, and read-only."""
        if self._matrix is None:
            self._matrix = self.compute_similarities()
        self._matrix.setflags(write=False)
        return self._matrix

    @sim.setter
    def sim(self, _: Any) -> None:
        raise AttributeError(
            "fastknn predicts without a matrix, so it cannot use this one; use Surprise's own class"
        )

    def get_neighbors(self, iid: int, k: int) -> list[int]:
        """Return the inner ids of the k users or items most similar to the one with this inner id."""
        if _position(iid, self.n_x) < 0:
            raise IndexError(f"{iid!r} is no inner id below {self.n_x:,}; see to_inner_uid and to_inner_iid")
        k = check_count(k, "k", least=0)
        ranked = np.argsort(-self._donors.similarities_to(int(iid)), kind="stable")
        return ranked[ranked != iid][:k].tolist()

    def estimate(self, u: Any, i: Any) -> Any:
        """Return the unclipped estimate for a pair of inner ids, and its details."""
        row, column = self.switch(_position(u, self.trainset.n_users), _position(i, self.trainset.n_items))
        known = row >= 0 and column >= 0
        mean, count = self._mean_for_one(row, column) if known else (0.0, -1)
        details = self._details(count)
        if details.pop("was_impossible"):
            raise PredictionImpossible(details["reason"])
        estimate = float(self._estimates(row, column, mean, count))
        return (estimate, details) if known else estimate

    def test(self, testset: Iterable, verbose: bool = False) -> list[Prediction]:
        """Return a `Prediction` for each (raw user id, raw item id, true rating), scored as one batch."""
        own = (
            type(self).estimate is NeighborAlgorithm.estimate and type(self).predict is SymmetricAlgo.predict
        )
        if not own or {"estimate", "predict"} & vars(self).keys():
            return super().test(testset, verbose)  # The caller's own code must see every pair.
        triples = testset if isinstance(testset, list) else list(testset)
        estimates, counts = self._score(triples)
        details = {count: self._details(count) for count in np.unique(counts).tolist()}
        if impossible := [count for count, detail in details.items() if detail["was_impossible"]]:
            estimates[np.isin(counts, impossible)] = self.default_prediction()
        clipped = np.clip(estimates, *self.trainset.rating_scale).tolist()
        predictions = [
            Prediction(user, item, truth, estimate, details[count].copy())
            for (user, item, truth), estimate, count in zip(triples, clipped, counts.tolist(), strict=True)
        ]
        if verbose:
            for prediction in predictions:
                print(prediction)
        return predictions

    def _fit_center(self, rows: Matrix, holders: Matrix) -> Center:
        raise NotImplementedError

    def _baseline_center(self, rows: Matrix) -> Center:
        sides = (Side.of(len(biases), biases) for biases in self.switch(*self.compute_baselines()))
        return Center("baseline", "user", float(rows.values.mean()), *sides)

    def _counts(self) -> tuple[int, int]:
        # Read at each call: Surprise lets a fitted algorithm's k and min_k change.
        return check_count(self.k, "k"), max(check_count(self.min_k, "min_k", least=0), 1)

    def _score(self, triples: list) -> tuple[np.ndarray, np.ndarray]:
        """Return unclipped estimates, and the numbers of neighbours: -1 for an unknown user or item."""
        users = inner_ids([triple[0] for triple in triples], self.trainset.to_inner_uid)
        items = inner_ids([triple[1] for triple in triples], self.trainset.to_inner_iid)
        (rows, columns), known = self.switch(users, items), (users >= 0) & (items >= 0)
        means, counts = np.zeros(len(rows)), np.full(len(rows), -1)
        weighting = Weighting(self._counts()[0], "similarity", 0.0, _ONE_MINUS_DISTANCE)
        means[known], counts[known] = weighting.means(
            self._donors, self._donors.holders.values, rows[known], columns[known]
        )
        return self._estimates(rows, columns, means, counts), counts

    def _mean_for_one(self, row: int, column: int) -> tuple[float, int]:
        """Do for one pair what `_score` does for many, without its cost of setting up."""
        starts, holders, residuals = parts(self._donors.holders)
        entries = slice(starts[column], starts[column + 1])
        similarities = self._donors.similarities_to(row)[holders[entries]]
        nearest = np.argsort(-similarities, kind="stable")[: self._counts()[0]]
        nearest = nearest[similarities[nearest] > 0]
        weights = similarities[nearest]
        return weights @ residuals[entries][nearest] / weights.sum() if len(nearest) else 0.0, len(nearest)

    def _estimates(self, rows: Any, columns: Any, means: Any, counts: Any) -> Any:
        enough = counts >= self._counts()[1]
        return self._center.base(rows, columns) + enough * means * self._center.spread(rows, columns)

    def _details(self, count: int) -> dict[str, Any]:
        if count < 0:
            return (
                {"was_impossible": True, "reason": _UNKNOWN}
                if self._needs_known_ids
                else {"was_impossible": False}
            )
        if self._needs_neighbors and count < self._counts()[1]:
            return {"was_impossible": True, "reason": _TOO_FEW}
        return {"actual_k": count, "was_impossible": False}


def _position(inner_id: Any, count: int) -> int:
    # Surprise passes text for an id that the trainset lacks.
    return int(inner_id) if isinstance(inner_id, Integral) and 0 <= int(inner_id) < count else -1
