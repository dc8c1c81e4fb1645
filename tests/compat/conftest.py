import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def one_openmp_thread():
    """scikit-learn's threads spin while they wait, which on a busy machine costs many times these small jobs."""
    with threadpool_limits(1, user_api="openmp"):
        yield
