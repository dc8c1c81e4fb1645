"""The errors of the default estimates, and of their rivals.

python -m benchmarks.estimate_quality [ratings] [tables]
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import KNNImputer

import fastknn as fk

from . import data
from .workload import FULL, Size, Unavailable
from .workloads.estimates import iteratively_imputed
from .workloads.sparse import surprise_trainset


def rating_errors(R: sparse.csr_array) -> dict[str, float]:
    """Return each model's RMSE on a random fifth."""
    from surprise import SVD

    entries = R.tocoo()
    is_held = np.random.default_rng(2).random(R.nnz) < 0.2
    (users, items), truth = (each[is_held] for each in entries.coords), entries.data[is_held]
    train = sparse.csr_array(
        (entries.data[~is_held], tuple(each[~is_held] for each in entries.coords)), R.shape
    )
    estimates = {
        name: fk.Predictor(method=name).fit(train).predict(users, items).rating
        for name in ("vote", "neighbors")
    }
    # Surprise's defaults suit a spread of about one star, and diverge on a wide scale.
    mean, spread = train.data.mean(), train.data.std()
    train.data = (train.data - mean) / spread
    model = SVD(n_factors=100, n_epochs=40, lr_all=0.01, reg_all=0.06, init_std_dev=0.02, random_state=0).fit(
        surprise_trainset(train)
    )
    scaled = [
        model.predict(*pair, clip=False).est for pair in zip(users.tolist(), items.tolist(), strict=True)
    ]
    estimates["SVD"] = np.clip(mean + spread * np.array(scaled), R.data.min(), R.data.max())
    return {name: float(np.sqrt(np.mean((found - truth) ** 2))) for name, found in estimates.items()}


def rating_sets() -> Iterator[tuple[str, sparse.csr_array]]:
    for name in "ml-latest-small", "movietweetings":
        yield name, data.real(name, FULL)
    yield "jester", fk.Ratings.from_matrix(data.real("jester", FULL)[:5000]).matrix


def usual_values(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table.select_dtypes("number")
    return table.fillna(numbers.mean()).fillna(
        {name: table[name].mode()[0] for name in table if name not in numbers}
    )


def miss_forest(table: pd.DataFrame) -> pd.DataFrame:
    """Return a light MissForest's result: three rounds of 30 trees for each column."""
    filled = usual_values(table)
    for name in 3 * table.isna().sum().sort_values().index.tolist():
        gaps, others = (
            table[name].isna().to_numpy(),
            pd.get_dummies(filled.drop(columns=name)).to_numpy(float),
        )
        forest = RandomForestClassifier(30, random_state=0)
        if table[name].dtype.kind == "f":
            forest = RandomForestRegressor(30, max_features=0.33, min_samples_leaf=2, random_state=0)
        filled.loc[gaps, name] = forest.fit(others[~gaps], filled[name][~gaps].to_numpy()).predict(
            others[gaps]
        )
    return filled


def on_scaled_numbers(fill: Callable[[np.ndarray], np.ndarray]) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Let a method for numbers fill a table's standardised ones. The rest gets its commonest values."""

    def filled(table: pd.DataFrame) -> pd.DataFrame:
        numbers = table.select_dtypes("number")
        means, scales = numbers.mean(), numbers.std().replace(0, 1)
        found = pd.DataFrame(fill(((numbers - means) / scales).to_numpy()), table.index, numbers.columns)
        return usual_values(table.fillna(found * scales + means))

    return filled


METHODS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "blend": fk.impute,
    "MissForest": miss_forest,
    "IterativeImputer": on_scaled_numbers(iteratively_imputed),
    "KNNImputer": on_scaled_numbers(KNNImputer().fit_transform),
    "neighbors": lambda table: fk.impute(table, method="neighbors"),
    "means": usual_values,
}


def table_errors(truth: pd.DataFrame, share: float = 0.2) -> dict[str, str]:
    """Return each method's RMSE on hidden numbers, in standard deviations, and its share of right categories."""
    truth = truth.loc[:, truth.nunique() > 1]
    hidden = pd.DataFrame(np.random.default_rng(7).random(truth.shape) < share, truth.index, truth.columns)
    numbers, text = truth.select_dtypes("number").columns, truth.select_dtypes(exclude="number").columns
    errors = {}
    for name, fill in METHODS.items():
        filled = fill(truth.mask(hidden))
        misses = ((filled[numbers] - truth[numbers]) / truth[numbers].std(ddof=0)).to_numpy()[hidden[numbers]]
        errors[name] = f"{np.sqrt(np.mean(misses**2)):.3f}"
        if len(text):
            errors[name] += f", {(filled[text] == truth[text]).to_numpy()[hidden[text]].mean():.0%}"
    return errors


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    for name in "iris", "wine", "diabetes", "breast_cancer", "digits":
        yield name, pd.DataFrame(getattr(datasets, f"load_{name}")().data).add_prefix("x")
    with suppress(Unavailable):
        frame = data.flights(Size(0.01)).dropna()
        yield "flights", frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["ratings", "tables"]
    if "ratings" in parts:
        print(pd.DataFrame({name: rating_errors(R) for name, R in rating_sets()}).T.round(3))
    if "tables" in parts:
        print(pd.DataFrame({name: table_errors(table) for name, table in tables()}).T.to_string())
