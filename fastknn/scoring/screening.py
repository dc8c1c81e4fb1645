"""Quicker ways to the lists and reasons of many people by item, from other forms of the votes.

Those forms take time and memory to make, so each is made only once the calls so far would have repaid it.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..data import Compressed
from ..data.compressed import row_sums, transposed
from ..kernels.compressed import Entries
from ..kernels.scoring.runs import RUN
from ..kernels.scoring.screen import LEAST, MOST, TILE, Table, Workspace
from ..runtime import FLOAT32, aligned_zeros, padded, tuning

# The cycles for one vote in the plain way, for one that the table lacks, for one cell of the table, and for the
# rough score of one item.
_VOTE_CYCLES, _ROUGH_VOTE_CYCLES, _CELL_CYCLES, _ITEM_CYCLES = 4, 3, 1 / 3, 1
# The cycles to pass one vote in search of a reason, and to put one into the other forms.
_REASON_CYCLES, _MAKING_CYCLES = 2, 30
# Looking one vote up by item, which is seldom in cache, costs as much as passing so many.
_LOOKUP_VOTES = 3
_SAMPLED_VOTERS = 4096


class Screen:
    """The votes by item, and the table of `kernels.scoring.screen`. `walked` is how many votes each voter costs."""

    def __init__(self, votes: Compressed, walked: np.ndarray, trend: np.ndarray) -> None:
        self._votes, self._walked, self._trend = votes, walked, trend
        self._savings = {"table": 0.0, "by_item": 0.0}
        self._is_in_table = votes.lengths() * _ROUGH_VOTE_CYCLES > _CELL_CYCLES * votes.shape[1]

    def pays_for_lists(self, voters: Entries, n: int) -> bool:
        sample, scale = _sample(voters)
        in_table, n_items = self._is_in_table[sample], self._votes.shape[1]
        saved = self._walked[sample].sum() * _VOTE_CYCLES - in_table.sum() * n_items * _CELL_CYCLES
        saved -= self._walked[sample[~in_table]].sum() * _ROUGH_VOTE_CYCLES
        per_person = n_items * _ITEM_CYCLES + 2 * n * _VOTE_CYCLES * len(self._votes.values) / n_items
        return (
            self._repays(scale * saved - (len(voters.starts) - 1) * per_person, "table")
            and self._fits_float32
        )

    def pays_for_reasons(self, voters: Entries, n_listed: int) -> bool:
        sample, scale = _sample(voters)
        n_saved = (
            scale * self._walked[sample].sum()
            - _LOOKUP_VOTES * n_listed * len(self._votes.values) / self._votes.shape[1]
        )
        return self._repays(n_saved * _REASON_CYCLES, "by_item")

    def _repays(self, saved_cycles: float, form: str) -> bool:
        if forced := tuning.current().strategy:
            return forced == "screen"
        self._savings[form] += max(saved_cycles, 0)
        making = tuning.LEAST_SCREEN_GAIN_CYCLES + _MAKING_CYCLES * len(self._votes.values)
        return saved_cycles > 0 and self._savings[form] > making

    @cached_property
    def by_item(self) -> Compressed:
        return transposed(replace(self._votes, columns=self._votes.columns.astype(np.int32)))

    @cached_property
    def _reach(self) -> np.ndarray:
        """The most that each item's votes add up to, if no weight passes 1."""
        return row_sums(self.by_item, np.abs(self.by_item.values))

    @cached_property
    def _fits_float32(self) -> bool:
        return bool(max(self._reach.max(), np.abs(self._trend).max(initial=0)) < MOST)

    @cached_property
    def table(self) -> Table:
        voters, width = np.flatnonzero(self._is_in_table), padded(self._votes.shape[1], TILE)
        tiles = aligned_zeros((width // TILE, len(voters), TILE), FLOAT32)
        rows = np.full(len(self._votes), -1, np.int32)
        rows[voters] = np.arange(len(voters))
        for row, voter in enumerate(voters.tolist()):
            own = self._votes.slice(voter, voter + 1)
            tiles[own.columns // TILE, row, own.columns % TILE] = own.values
        # Each term is rounded a few times, and each sum once.
        errors = (self.by_item.lengths() + 8) * 2.0**-23 * (self._reach + LEAST)
        error = errors.max() if not len(self._trend) else (errors * self._trend[:, 0]).max()
        bonus_error = 2.0**-22 * np.abs(self._trend[:, 1]).max(initial=0)
        return Table(
            rows, tiles, float(error), self._trend.T.astype(np.float32, order="C"), float(bonus_error)
        )

    def new_spread(self) -> np.ndarray:
        return np.full(len(self._votes), np.nan)

    def new_workspace(self) -> Workspace:
        n_tiles, n_rows, _ = self.table.tiles.shape
        n_people = int(np.clip(tuning.ROUGH_SCORES_BYTES // (4 * n_tiles * TILE), 1, 32))
        return Workspace(
            rough=aligned_zeros((n_people, n_tiles * TILE), FLOAT32),
            tops=np.empty(n_tiles * TILE + RUN),
            rows=np.empty((n_people, n_rows + 1), np.int32),
            weights=np.empty((n_people, n_rows + 1), FLOAT32),
            spread=self.new_spread(),
        )


def _sample(voters: Entries) -> tuple[np.ndarray, float]:
    """Return some of the people's voters, and how many each stands for."""
    sample = voters.columns[:: len(voters.columns) // _SAMPLED_VOTERS + 1]
    return sample, len(voters.columns) / max(len(sample), 1)
