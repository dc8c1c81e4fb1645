"""What a metric says about itself is true, and one that says little is still right."""

import numpy as np

from fastknn import reference
from fastknn.metrics import check_options
from fastknn.metrics.definitions.additive import Additive
from fastknn.metrics.values import Values

from .helpers import METRICS, floats, metrics


@metrics(*(name for name, options in METRICS.items() if check_options(**options).definition.is_unitless))
def test_scaling_changes_no_distance_of_a_unitless_metric(metric):
    X = floats(8, 9)
    plain, scaled = (reference.pairwise_distances(each, **metric) for each in (X, 4 * X))
    np.testing.assert_allclose(scaled, plain, atol=1e-12)


def test_a_sum_that_gives_only_its_step_is_rescaled_and_checked():
    values = Values(n_columns=7, step=0, widest=1, log_smallest=-3, log_largest=3, complete=False)
    metric, checked = Additive().fitted(check_options(), values)
    assert (metric.rescale, metric.n_columns, metric.noise, checked) == (True, 7, values.noise, True)
