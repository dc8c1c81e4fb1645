import logging

import pytest
from threadpoolctl import threadpool_limits

from fastknn.compat import routing


@pytest.fixture(scope="module", autouse=True)
def one_openmp_thread():
    """scikit-learn's threads spin while they wait, which on a busy machine costs many times these small jobs."""
    with threadpool_limits(1, user_api="openmp"):
        yield


@pytest.fixture
def ways(caplog, monkeypatch):
    """Return a function that lists which way each call has gone since it last did: "ours" or "theirs"."""
    caplog.set_level(logging.DEBUG, "fastknn")
    monkeypatch.setattr(routing, "_has_warned", False)

    def take():
        found = ["ours" if "ran on" in r.msg else "theirs" for r in caplog.records if r.name == "fastknn"]
        caplog.clear()
        return found

    return take


@pytest.fixture
def no_thresholds():
    with routing.without_thresholds():
        yield


@pytest.fixture
def on_kernels(no_thresholds, ways, caplog):
    """A comparison with the original proves nothing if the original gave both answers."""
    yield
    assert not [record.message for record in caplog.get_records("call") if "to the original" in record.msg]
