"""Seeded tables with structure, and the error of filling them."""

import numpy as np
import pandas as pd


def curved(rows, columns, noise=0.2, seed=0):
    """Return columns in different units that depend, not only linearly, on two hidden ones."""
    rng = np.random.default_rng(seed)
    angles = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    X = np.sin(angles) + 0.3 * angles + noise * rng.normal(size=angles.shape)
    return (X + rng.normal(0, 5, columns)) * 10.0 ** rng.integers(-3, 4, columns)


def holed(X, share=0.2, seed=1):
    gaps = np.random.default_rng(seed).random(X.shape) < share
    return X.mask(gaps) if isinstance(X, pd.DataFrame) else np.where(gaps, np.nan, X)


def error(filled, truth, table):
    """Return the RMSE over a table's gaps, in standard deviations."""
    filled, truth, table = (np.asarray(each, float) for each in (filled, truth, table))
    return np.sqrt(np.mean(((filled - truth) / truth.std(axis=0))[np.isnan(table)] ** 2))


def by_means(table):
    return np.where(np.isnan(table), np.nanmean(table, axis=0), table)


def binned(values, count):
    """Return codes from 0 for bins of unequal sizes."""
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1] ** 1.5), values)
