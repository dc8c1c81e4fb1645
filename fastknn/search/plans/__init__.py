"""For each engine: what a search would cost on it, how to pack for it, and how to cut the work into tasks."""

from .. import tuning
from .base import Plan, Search
from .dense import DensePlan
from .panel import PanelPlan
from .scatter import ScatterPlan

ENGINES: dict[str, type[Plan]] = {"dense": DensePlan, "panel": PanelPlan, "scatter": ScatterPlan}


def choose_engine(search: Search) -> type[Plan]:
    """Return the plan with the least estimated work, among those that give the right bits in bounded memory."""
    if name := tuning.current().engine:
        return ENGINES[name]
    if ScatterPlan.is_obvious(search):
        return ScatterPlan
    best, least = None, float("inf")
    for engine in ENGINES.values():
        if (cycles := engine.estimate(search, least)) < least:
            best, least = engine, cycles
    assert best is not None, "the dense engine or the scatter engine always applies"
    return best
