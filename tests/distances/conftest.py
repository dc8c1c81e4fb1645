import warnings

import pytest

import fastknn as fk
from fastknn.runtime import tuning
from fastknn.runtime.tuning import forced
from fastknn.search import dispatch

from .helpers import ENGINES


@pytest.fixture(params=ENGINES)
def engine(request):
    """Run the test once on each engine."""
    with forced(strategy=request.param):
        yield request.param


@pytest.fixture
def chosen(monkeypatch):
    """The names of the strategies that searches have taken, in order."""
    names, cheapest = [], dispatch.cheapest

    def noted(*arguments):
        choice = cheapest(*arguments)
        names.append(choice.strategy.name)
        return choice

    monkeypatch.setattr(dispatch, "cheapest", noted)
    return names


@pytest.fixture
def no_odd_rows(monkeypatch):
    """Search no rows apart, so that the strategy under test meets them all, in one kernel."""
    monkeypatch.setattr(tuning, "FEWEST_ROWS_TO_SORT_OUT", 10**9)


@pytest.fixture(autouse=True)
def no_numeric_warnings():
    """Gaps and extreme values are ordinary input, so NumPy must have nothing to say about them."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", fk.ThinOverlapWarning)
        yield
