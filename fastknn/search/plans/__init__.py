"""For each engine: what a search would cost on it, how to pack for it, and how to cut the work into tasks."""

import math
from itertools import product

from .. import tuning
from .base import Plan, Search
from .dense import DensePlan
from .panel import PanelPlan
from .scatter import ScatterPlan

ENGINES: dict[str, type[Plan]] = {"dense": DensePlan, "panel": PanelPlan, "scatter": ScatterPlan}
_FEW_NEIGHBOURS = 64
"""Up to this k, computing each pair once always pays."""


def choose_engine(search: Search) -> tuple[type[Plan], Search]:
    """Return the plan of least estimated work among those that give the right bits, and the search to give it."""
    name = tuning.current().engine
    if name is None and ScatterPlan.is_obvious(search):
        return ScatterPlan, search
    ways = [search]
    if search.mirrored and search.k > _FEW_NEIGHBOURS:
        ways.append(search._replace(may_mirror=False))
    engines = list(ENGINES.values()) if name is None else [ENGINES[name]]
    best, least = (engines[-1], search), math.inf
    for engine, way in product(engines, ways):
        if (cycles := engine.estimate(way, least)) < least:
            best, least = (engine, way), cycles
    return best
