"""A k-d tree of bounding boxes, for few columns, and for any number where the rows have structure."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...data import Dense
from ...kernels.engines.arguments import KernelArgs, Side, Task
from ...kernels.engines.tree import MOST_CHILDREN, Bounding, Descent, descend
from ...metrics.definitions.cosine import Cosine
from ...metrics.definitions.unit_rows import OnUnitRows
from ...runtime import run_tasks, tuning, with_scratch
from ..calls import call
from ..operand import Operand, ids_of
from ..request import Nearest, Search, Within
from . import boxes, costs
from .base import EngineStrategy, pilot_of
from .panels import Layout, panels_of, totals_of
from .tiled import FEW_QUERIES, TilePlan, new_spill_buffer

_MODERATE = 2.0**200
"""Rows of values within this factor of 1 are brought to length 1 without overflow or underflow."""
_FEWEST_ROWS, _FEWEST_SAMPLE_ROWS = 128, 1024

Visits = tuple[float, float]
"""To how many leaves a query comes, and to how many nodes."""


class Tree(EngineStrategy):
    """Queries are taken in k-d order too, so that those of a block want much the same boxes."""

    name = "tree"

    @staticmethod
    def applies(search: Search) -> bool:
        arithmetic, metric = search.arithmetic, search.arithmetic.metric
        if not (search.may_prune and search.is_dense and search.rows.n_columns):
            return False
        if boxes.compares_angles(arithmetic):
            both = search.rows.summary.merged(search.queries.summary)
            return not search.has_gaps and max(both.largest, 1 / both.smallest) < _MODERATE
        # A gap adds 0 to a sum, and an ill-conditioned box counts as 0: no bound if terms may be negative.
        return metric.has_box_bound and not (
            metric.may_be_negative and (search.has_gaps or arithmetic.checked_dense)
        )

    @staticmethod
    def cost(search: Search, to_beat: float) -> float:
        rows, n_queries = search.rows, search.queries.n_rows
        if rows.n_rows < _FEWEST_ROWS:
            return math.inf
        fixed = costs.packing(search, lambda side: boxes.building_cycles(side) if side is rows else 0)
        if fixed >= to_beat:
            return fixed
        at_worst = fixed + _cycles(search, _visits_at_worst(search))
        if at_worst < to_beat / 4 or fixed + _cycles(search, (1, 1)) >= to_beat:
            return at_worst
        is_few, known = n_queries < tuning.PILOT_QUERIES, rows.history.tree_visits
        if not (is_few and search.kind in known):
            horizon = max(1, costs.INDEX_QUERIES / n_queries) if rows.reused else 1
            budget = costs.PILOT_SHARE * to_beat * horizon - costs.PILOT_START
            if (n_sampled := int(budget / _trial_cycles(search))) < min(_FEWEST_SAMPLE_ROWS, rows.n_rows):
                return at_worst
            known[search.kind] = _try(search, is_few, n_sampled, to_beat - fixed)
        leaves, nodes = known[search.kind]
        # The trial of a few queries knew of no filter.
        share = (
            max(int(np.count_nonzero(search.allowed)), 1) / rows.n_rows
            if is_few and search.allowed is not None
            else 1
        )
        return (0 if rows.has(boxes.tree_of) else fixed) + _cycles(search, (leaves / share, nodes / share))

    @staticmethod
    def query_order(search: Search) -> np.ndarray | None:
        queries, arithmetic, n_threads = search.queries, search.arithmetic, search.n_threads
        if queries is search.rows:
            return _built(search, _plan(search)).side.ids[: queries.n_rows]
        if queries.n_rows <= tuning.TREE_BLOCK:
            return None
        points, has_gaps = (
            boxes.points_of(queries, arithmetic, n_threads),
            search.has_gaps and queries.summary.density < 1,
        )
        # Once some queries for every leaf are in order, longer runs would gain nothing.
        longest = max(search.rows.n_rows // 2, 16 * tuning.TREE_BLOCK)
        return boxes.kd_order(points, arithmetic, has_gaps, tuning.TREE_BLOCK, n_threads, longest)

    @staticmethod
    def is_replayable(search: Search) -> bool:
        return search.rows.reused and search.queries.n_rows <= _block_size(search, _plan(search))

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        queries, arithmetic, n_threads = search.queries, search.arithmetic, search.n_threads
        self.plan = layout, has_totals, _, chunk, _ = _plan(search)
        self.dtype, self.checked = layout.dtype, arithmetic.checked_dense
        self.cycles = _cycles(
            search, search.rows.history.tree_visits.get(search.kind) or _visits_at_worst(search)
        )
        self.vector, self.rows, self.boxes = tree = _built(search, self.plan)
        if search.allowed is not None and queries.n_rows >= tuning.PILOT_QUERIES:
            self.boxes = boxes.without_barred(tree, search.allowed, boxes.n_children(layout))
        self.queries = panels_of(queries, layout, n_threads=n_threads)
        totals = totals_of(queries, layout, arithmetic, chunk, n_threads=n_threads) if has_totals else None
        self.broadcast, self.bounding = Side(ids_of(queries), totals), self._bounding()
        self.descents: list[Descent] = []

    def _bounding(self) -> Bounding:
        search, layout, metric = self.search, self.plan.layout, self.search.arithmetic.metric
        tiling = self.plan.tiling._replace(panels=(True,) * (boxes.n_children(layout) // layout.n_lanes))
        if not boxes.compares_angles(search.arithmetic):
            # Other powers, the weight of an overlap and the fallback do not keep the order of numbers to the last bit.
            is_exact = (
                search.arithmetic.options.p in (None, 1, 2, math.inf)
                and metric.n_sums == 1
                and not self.checked
            )
            return Bounding(metric, tiling, self.queries, 1.0 if is_exact else 1 - 1e-4)
        points = boxes.points_of(search.queries, search.arithmetic, search.n_threads)
        units = Operand(Dense(points.shape, points), search.queries.summary)
        panels = panels_of(units, Layout(layout.dtype, layout.n_columns), n_threads=search.n_threads)
        cosine = OnUnitRows(Cosine(shrinkage=metric.shrinkage))
        return Bounding(cosine, tiling, self.queries._replace(values=panels.values), 1.0)

    def tasks(self, task_cycles: float) -> Iterator[Task]:
        if isinstance(self.search.goal, Within):
            # A radius may take in all rows, which the estimate does not foresee.
            task_cycles = min(task_cycles, self.cycles * tuning.MOST_TREE_TASK_PAIRS / self.search.n_pairs)
        return super().tasks(max(task_cycles, self.cycles * min(FEW_QUERIES / self.search.queries.n_rows, 1)))

    def run_kernel(self, args: KernelArgs) -> None:
        with_scratch(self.descents, self._new_descent, partial(self._descend, args))

    def _descend(self, args: KernelArgs, descent: Descent) -> None:
        """Run the kernel in short bursts, as a bound that prunes badly must not hold up Ctrl-C."""
        most_visits, tops = int(tuning.LONGEST_TASK_CYCLES / _leaf_cycles(self.plan)) + 1, [args.task.top]

        def burst(top: int) -> None:
            rest = args._replace(task=args.task._replace(top=top))
            top = call(
                descend,
                rest,
                self.plan.tiling,
                self.queries,
                self.rows,
                self.boxes,
                self.bounding,
                descent,
                most_visits,
            )
            if top < args.task.bottom:
                tops.append(top)

        run_tasks(burst, tops, 1)

    def _new_descent(self) -> Descent:
        n_levels, n_children = len(self.boxes.starts) + 1, boxes.n_children(self.plan.layout)
        block = min(_block_size(self.search, self.plan), self.search.queries.n_rows)
        return Descent(
            queries=np.empty((n_levels, block), np.int64),
            counts=np.zeros(n_levels, np.int64),
            distances=np.empty((n_levels, block + len(self.plan.tiling.rows), n_children)),
            waiting=np.empty((n_levels, n_children, block + 8), np.int16),
            n_waiting=np.zeros((n_levels, MOST_CHILDREN), np.int16),
            is_first_descent=np.zeros(n_levels, bool),
            n_visits=np.zeros(2, np.int64),
            spilled=new_spill_buffer(),
        )


def _plan(search: Search) -> TilePlan:
    layout = Layout.of(search.arithmetic, search.rows.n_columns, search.arithmetic.float_sums)
    plan = TilePlan.of(search, layout)
    rows, panels = plan.tiling.rows[:4], plan.tiling.panels[: tuning.LEAF_ROWS // layout.n_lanes]
    return plan._replace(tiling=plan.tiling._replace(rows=rows, panels=panels))


def _built(search: Search, plan: TilePlan) -> boxes.BuiltTree:
    return boxes.tree_of(
        search.rows, search.arithmetic, plan.layout, plan.has_totals, plan.chunk, n_threads=search.n_threads
    )


def _leaf_cycles(plan: TilePlan) -> float:
    return costs.TREE_LEAF + plan.vector_cycles * tuning.LEAF_ROWS / plan.layout.n_lanes


def _block_size(search: Search, plan: TilePlan) -> int:
    """Return how many queries descend together: so few that they end soon, even if they prune nothing."""
    unpruned = _leaf_cycles(plan) * search.rows.n_rows / tuning.LEAF_ROWS
    return max(1, min(int(tuning.LONGEST_BLOCK_CYCLES / unpruned), tuning.TREE_BLOCK))


def _cycles(search: Search, visits: Visits) -> float:
    plan, n_queries, (n_leaves, n_nodes) = _plan(search), search.queries.n_rows, visits
    node_cycles = (
        costs.TREE_NODE + 2 * plan.vector_cycles * boxes.n_children(plan.layout) / plan.layout.n_lanes
    )
    # A tile costs the same however few queries come to its leaf together.
    height = max(len(plan.tiling.rows), 2)
    n_together = min(height, 1 + n_queries * n_leaves * tuning.LEAF_ROWS / search.rows.n_rows / 4)
    visiting = (n_leaves * _leaf_cycles(plan) + n_nodes * node_cycles) * (height + 0.5) / n_together
    share_read = min(n_queries * n_leaves * tuning.LEAF_ROWS / search.rows.n_rows, 1)
    reading = share_read * costs.reading(search.rows.n_rows * plan.layout.row_bytes)
    return max(n_queries * visiting, 1.5 * reading) + n_queries * (costs.TREE_QUERY + 150 * search.k)


def _visits_at_worst(search: Search) -> Visits:
    """As if the rows filled all their dimensions. With gaps, a filter or a radius, nothing can be foreseen."""
    n_columns, n_leaves = min(search.rows.n_columns, 64), math.ceil(search.rows.n_rows / tuning.LEAF_ROWS)
    is_plain = (
        search.k
        and not search.has_gaps
        and search.allowed is None
        and not search.arithmetic.metric.may_be_negative
    )
    if is_plain:
        n_leaves = min(
            n_leaves, 1.5 * (1 + (max(search.k, 8) / tuning.LEAF_ROWS) ** (1 / n_columns)) ** n_columns
        )
    return n_leaves, n_leaves / 4 + math.log(search.rows.n_rows + 1, tuning.TREE_CHILDREN)


def _trial_cycles(search: Search) -> float:
    """Return what each row adds to a trial: its share of the tree, and its pairs if nothing is pruned."""
    building = (boxes.building_cycles(search.rows) - costs.TREE_START) / search.rows.n_rows
    return building + 2 * tuning.PILOT_QUERIES * _leaf_cycles(_plan(search)) / tuning.LEAF_ROWS


def _try(search: Search, is_few: bool, n_sampled: int, to_beat: float) -> Visits:
    """Count some queries' visits in the tree of a sample of the rows and, if that promises well, of all."""
    rows = search.rows
    trial = search._replace(queries=rows, allowed=None) if is_few else search
    if n_sampled < rows.n_rows and not rows.has(boxes.tree_of):
        sample = trial.among(np.linspace(0, rows.n_rows - 1, n_sampled).astype(int))
        n_leaves, n_nodes = _count_visits(
            sample._replace(goal=Nearest(min(search.k, 4))) if search.k else sample
        )
        # The better a sample is pruned, the more slowly the visits grow with the rows.
        growth = (rows.n_rows / n_sampled) ** min(1, max(0.3, n_leaves * tuning.LEAF_ROWS / n_sampled))
        if _cycles(search, likely := (n_leaves * growth, n_nodes * growth)) >= to_beat:
            return likely
    visits = _count_visits(trial)
    if _cycles(search, visits) >= to_beat and not rows.history.tree_visits:
        rows.forget(boxes.tree_of)
    return visits


def _count_visits(search: Search) -> Visits:
    pilot, collector = pilot_of(search)
    tree = Tree(pilot)
    collector.collect(tree)
    n_leaves, n_nodes = np.sum([descent.n_visits for descent in tree.descents], axis=0) / pilot.queries.n_rows
    return float(n_leaves), float(n_nodes)
