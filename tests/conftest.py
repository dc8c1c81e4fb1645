import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and without deadlines because an example may have to wait for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000)
settings.load_profile("seeded")

# The compiler makes millions of lasting objects, which the collector would walk again and again.
gc.set_threshold(100_000, 20, 100)
# Its threads spin while they wait, on the cores that the other workers need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_make_parametrize_id(val):
    # An archive's bytes hold the time, and workers that start a second apart must agree on the ids.
    return "bytes" if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def real_data():
    """The folder of public rating sets."""
    if not os.environ.get("FASTKNN_DATA"):
        pytest.skip("FASTKNN_DATA is not set")
    return Path(os.environ["FASTKNN_DATA"])
