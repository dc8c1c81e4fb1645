"""The ways to search. Each says whether it applies and what it would cost, and the cheapest runs.

All give the same bits, so the choice is only a matter of speed. `base.py` says what a strategy must provide, and
`costs.py` holds the figures behind every estimate. To add one, write its file and put it in the list below.
"""

from .base import Choice, Strategy, cheapest
from .bits import Bits
from .dense import Dense
from .filtered import Filtered
from .full_scatter import FullScatter
from .gap_skipping import GapSkipping
from .int8 import Int8
from .listed import Listed
from .odd_rows import OddRows
from .panel import Panel
from .prefix import Prefix
from .ranks import RankedOnce, RankedPairs
from .scatter import Scatter
from .tree import Tree
from .unpacked import Unpacked

STRATEGIES: list[type[Strategy]] = [
    # These turn a search into simpler ones, and are taken wherever they apply.
    RankedOnce,
    OddRows,
    # These measure every pair.
    RankedPairs,
    Dense,
    Listed,
    Unpacked,
    GapSkipping,
    Bits,
    Panel,
    Scatter,
    FullScatter,
    # This does a share of the work of the best so far.
    Filtered,
    # These skip pairs by a bound. They come last, as they may try a few queries if they could beat the others.
    Int8,
    Tree,
    Prefix,
]
