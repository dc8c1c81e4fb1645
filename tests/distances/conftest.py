import warnings

import pytest
from fastknn.search.tuning import forced

import fastknn as fk

from .helpers import ENGINES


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
