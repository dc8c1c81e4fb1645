"""A metric that takes sums of its own from rows packed in fewer bits, and leaves the rest to another metric."""

from typing import Any, NamedTuple


class _Fields(NamedTuple):
    metric: Any
    weights: Any = None
    """The columns' weights. Rows are rounded once their columns are scaled to match."""
    byte_weights: Any = None
    weight_step: Any = None
    """The weights rounded up to whole steps, four to an int32; and that step."""


class Wrapper(_Fields):
    """Its `join` turns its sums into those of `metric`."""

    n_cross_sums = 1
    step_cycles = 0.5
    degree = 0
    reads_columns = False
    multiplies_values = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.metric, name)
