"""How much of each estimate goes into a blend, as learned from trials on known cells.

Estimates have the shape (estimates, trials) for numbers, and (estimates, trials, codes) for the chances of categories.
The first is the column's mean or its frequencies, the second is the linear one, and the others need a search.
"""

from itertools import product

import numpy as np

_N_WITHOUT_SEARCH = 2
_LEAST_GAIN = 0.01
"""A search is made only if it takes this share off the squared error."""
_EVENING = 10
"""The penalty on the sum of squared shares, in trials' worth of the best estimate's squared error."""
_NO_TRUST, _FULL_TRUST = 2.5, 4.5
"""Between so many standard deviations of evidence, the blend takes over from the mean."""


def learn_shares(estimates: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """Return a share for each estimate. They are at least 0, and add up to 1."""
    only_mean, trust = np.eye(len(estimates))[0], _trust(estimates, truths)
    if not trust:
        return only_mean
    errors = (estimates - truths).reshape(len(estimates), -1)
    products = np.einsum("at,bt->ab", errors, errors)
    products /= products.diagonal().min() / len(truths) + 1e-12
    full, cheap = (
        trust * _best_mix(products, n_used) + (1 - trust) * only_mean
        for n_used in (len(products), _N_WITHOUT_SEARCH)
    )
    return full if full @ products @ full <= (1 - _LEAST_GAIN) * (cheap @ products @ cheap) else cheap


def needs_search(shares: np.ndarray) -> bool:
    return bool(shares[..., _N_WITHOUT_SEARCH:].any())


def mixed(shares: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """Return the blend. Estimates at the end that have no share may be left out."""
    blend = shares[0] * estimates[0]
    for share, estimate in zip(shares[1:], estimates[1:], strict=False):
        blend += share * estimate
    return blend


def _best_mix(products: np.ndarray, n_used: int) -> np.ndarray:
    """Return the shares of the first few estimates that have the least penalised error."""
    identity = np.eye(len(products))
    # The answer is the best unconstrained mix of some subset, and there are few subsets.
    subsets = np.array(list(product((0.0, 1.0), repeat=n_used))[1:]) @ identity[:n_used]
    systems = np.where(subsets[:, :, None] * subsets[:, None], products + _EVENING * identity, identity)
    solutions = np.linalg.solve(systems, subsets[:, :, None])[:, :, 0]
    # A mix's error is the reciprocal of this sum.
    totals = np.where((solutions >= 0).all(axis=1), solutions.sum(axis=1), 0)
    return solutions[totals.argmax()] / totals.max()


def _trust(estimates: np.ndarray, truths: np.ndarray) -> float:
    """Return 0 if the estimates follow the truths no more than chance would, and up to 1 if they clearly do."""
    guesses = estimates[1:].mean(axis=0)
    if truths.ndim == 1:
        # Among ranks, a few wild values cannot pass for a relation.
        guesses, truths = _centered_ranks(guesses), _centered_ranks(truths)
    else:
        guesses, truths = guesses - estimates[0], truths - estimates[0]
    correlation = (guesses * truths).sum() / (np.sqrt((guesses**2).sum() * (truths**2).sum()) + 1e-9)
    # By Fisher's transform, this is about standard normal if there is no relation.
    evidence = np.arctanh(correlation * (1 - 1e-9)) * np.sqrt(max(len(truths) - 3, 0))
    return float(np.clip((evidence - _NO_TRUST) / (_FULL_TRUST - _NO_TRUST), 0, 1))


def _centered_ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return (
        np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") - len(values)
    ) / 2
