import warnings

import numpy as np
import pytest

import fastknn as fk
from fastknn.search.tuning import forced

from .helpers import ENGINES, METRICS

# These share all but their step with Euclidean.
KIN_OF_EUCLIDEAN = [METRICS[name] for name in ("manhattan", "p3", "p1.5", "chebyshev")]


def pytest_collection_modifyitems(config, items):
    """Unless asked for everything, spare the compiler: each combination is another kernel."""
    if not config.getoption("exhaustive"):
        config.hook.pytest_deselected(items=[item for item in items if is_exhaustive(item)])
        items[:] = [item for item in items if not is_exhaustive(item)]


def is_exhaustive(item):
    """Tell whether an unmarked test takes a kin of Euclidean beyond the dense engine in float64."""
    if not hasattr(item, "callspec") or item.module.__package__ != __package__:
        return False
    if item.get_closest_marker("kernels") or item.get_closest_marker("every_combination"):
        return False
    given = item.callspec.params
    is_usual = given.get("engine", "dense") == "dense" and given.get("dtype", np.float64) == np.float64
    return given.get("metric") in KIN_OF_EUCLIDEAN and not is_usual


@pytest.fixture(params=ENGINES)
def engine(request):
    """Run the test once on each engine."""
    with forced(engine=request.param):
        yield request.param


@pytest.fixture(autouse=True)
def no_numeric_warnings():
    """Gaps and extreme values are ordinary input, so NumPy must have nothing to say about them."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", fk.ThinOverlapWarning)
        yield
