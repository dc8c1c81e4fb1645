"""What both forms of the blend share: the features of a column, and the shares of the estimates."""

from typing import NamedTuple

import numpy as np


class Column(NamedTuple):
    kind: str  # "number", "ordered" or "category"
    own: slice  # Its features among all.
    indicated: np.ndarray | None  # The codes that have a feature, for an unordered category.
    common: np.ndarray  # The codes that the frequencies and the linear model vote for, commonest first.
    known: np.ndarray  # With far outliers pulled in.
    mean: float  # With them as they are.

    def raw(self, values: np.ndarray) -> np.ndarray:
        if self.indicated is None:
            return np.clip(values, self.known.min(), self.known.max())[:, None]
        return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == self.indicated)

    def features(self, values: np.ndarray) -> np.ndarray:
        return (self.raw(values) - self.raw(self.known).mean(axis=0)) / self.raw(self.known).std(axis=0)

    def unscaled(self, z: np.ndarray) -> np.ndarray:
        return z * self.raw(self.known).std(axis=0) + self.raw(self.known).mean(axis=0)

    def number(self, z: np.ndarray, share_of_mean: float) -> np.ndarray:
        values = self.unscaled(z[:, None])[:, 0] + share_of_mean * (self.mean - self.known.mean())
        return np.clip(values, min(self.known.min(), self.mean), max(self.known.max(), self.mean))

    def frequencies(self) -> np.ndarray:
        """Return each code's share, or 0 if it is not among the common ones."""
        shares = np.bincount(self.known.astype(int)) / len(self.known)
        return shares * np.isin(np.arange(len(shares)), self.common)

    def chances(self, z: np.ndarray) -> np.ndarray:
        """Return the chance of each code that estimates of the features imply, of shape (cells, codes)."""
        raw, shares = self.unscaled(z), self.frequencies()
        if self.indicated is None:
            distances = np.abs(np.clip(raw, self.common.min(), self.common.max()) - np.arange(len(shares)))
            return np.maximum(1 - distances, 0) * (shares > 0)
        raw = np.clip(raw, 0, 1)
        chances = (
            np.maximum(1 - raw.sum(axis=1, keepdims=True), 0) * shares / (1 - shares[self.indicated].sum())
        )
        chances[:, self.indicated] = raw
        return chances


def column_of(values: np.ndarray, kind: str, start: int) -> Column:
    known, mean = np.sort(values[~np.isnan(values)]), float(np.nanmean(values))
    tail = min(max(len(known) // 100, 2), len(known) // 10)
    if kind == "number" and (width := known[-1 - tail] - known[tail]):
        known = np.clip(known, known[tail] - width / 2, known[-1 - tail] + width / 2)
    counts = np.zeros(0) if kind == "number" else np.bincount(known.astype(int))
    codes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if kind != "category":
        return Column(kind, slice(start, start + 1), None, codes[:25], known, mean)
    count = min(max(int((counts >= 5).sum()), 3), len(codes) - 1, 24)
    indicated = codes[1:] if count == len(codes) - 1 else codes[:count]
    return Column(kind, slice(start, start + count), indicated, codes[: count + 1], known, mean)


def features_of(columns: list[Column], X: np.ndarray) -> np.ndarray:
    return np.hstack([column.features(values) for column, values in zip(columns, X.T, strict=True)])


def scrambled(n_rows: int) -> np.ndarray:
    return np.array(sorted(range(n_rows), key=lambda row: (row + 1) * 0x9E3779B9 % 2**32))


def shares_of(estimates: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """Return the shares of estimates, whose first is the mean and whose second is linear."""
    from scipy.optimize import nnls
    from scipy.stats import rankdata

    only_mean, guesses = np.eye(len(estimates))[0], estimates[1:].mean(axis=0)
    if truths.ndim == 1:
        a, b = (rankdata(each) - (len(each) + 1) / 2 for each in (guesses, truths))
    else:
        a, b = (guesses - estimates[0]).ravel(), (truths - estimates[0]).ravel()
    if len(truths) <= 3 or not a @ b > 0:
        return only_mean
    evidence = np.arctanh(min(a @ b / np.sqrt((a @ a) * (b @ b)), 1 - 1e-9)) * np.sqrt(len(truths) - 3)
    trust = np.clip((evidence - 2.5) / 2, 0, 1)
    errors = (estimates - truths).reshape(len(estimates), -1)
    products = errors @ errors.T / ((errors**2).sum(axis=1).min() / len(truths) + 1e-12)

    def best(count: int) -> np.ndarray:
        root = np.linalg.cholesky(products[:count, :count] + 10 * np.eye(count))
        found = nnls(root.T, np.linalg.solve(root, np.ones(count)))[0]
        return trust * np.pad(found / found.sum(), (0, len(products) - count)) + (1 - trust) * only_mean

    full, cheap = best(len(products)), best(2)
    return full if full @ products @ full <= 0.99 * (cheap @ products @ cheap) else cheap
