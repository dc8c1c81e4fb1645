import warnings

import pytest

import fastknn as fk

from .helpers import start_cluster


@pytest.fixture(scope="package")
def client():
    """Two one-thread worker processes on loopback, which are restarted if they die."""
    with start_cluster(n_workers=2) as client:
        yield client


@pytest.fixture(autouse=True)
def strict_warnings():
    """Among others, Dask's warning of a large graph would be a fault."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.simplefilter("ignore", fk.ThinOverlapWarning)
        yield
