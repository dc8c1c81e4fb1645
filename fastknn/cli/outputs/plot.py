"""The picture of an evaluation."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...data.table import Table
from ...evaluation.comparison import BASELINES

_PANELS = {
    "predictor": ("rmse", "Predicting ratings", "RMSE (lower is better)"),
    "recommender": ("ndcg", "Recommending", "nDCG@{n} (higher is better)"),
}
_MODEL, _BASELINE = "#1f5fa8", "#777777"


def draw_comparison(table: Table, n: int = 10) -> Figure:
    """Return a panel for each kind of model in a table from `evaluate`."""
    kinds = list(dict.fromkeys(table.kind))
    rows = len(table) / len(kinds)
    # A bare Figure needs no display, and leaves pyplot's global state alone.
    figure = Figure(
        figsize=(1 + (3.7 + 0.08 * max(map(len, table.model))) * len(kinds), 1.6 + 0.45 * rows),
        dpi=150,
        layout="constrained",
    )
    for axes, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        measure, title, label = _PANELS[kind]
        _draw_panel(axes, table[table.kind == kind], measure, title, label.format(n=n))
    figure.supxlabel(
        "Bars: 95% interval of the difference from the first model. Grey: no neighbours.",
        fontsize="small",
        color=_BASELINE,
    )
    return figure


def _draw_panel(axes: Any, table: Table, measure: str, title: str, label: str) -> None:
    values, places = table[measure], np.arange(len(table))
    colors = [_BASELINE if name in BASELINES else _MODEL for name in table.model]
    axes.axvline(values[0], color=_MODEL, linewidth=0.8, linestyle=":")
    axes.hlines(places, values[0] + table.low, values[0] + table.high, colors=colors, linewidth=2)
    axes.scatter(values, places, color=colors, zorder=3)
    for value, place in zip(values, places, strict=True):
        behind = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.annotate(
            f"{value:.4f}", (value, place), (0, 7), textcoords="offset points", ha="center", bbox=behind
        )
    axes.set(title=title, xlabel=label, ylim=(len(table) - 0.5, -0.8), yticks=places, yticklabels=table.model)
    axes.margins(x=0.15)
    axes.locator_params(axis="x", nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
