"""The names of this package. It is read, not run: see fastknn/lazy.py."""

from .arithmetic import Arithmetic as Arithmetic
from .arithmetic import choose_arithmetic as choose_arithmetic
from .arithmetic import counting as counting
from .arithmetic import is_dense as is_dense
from .columns import PerColumn as PerColumn
from .columns import weights_in_order as weights_in_order
from .options import DistanceOptions as DistanceOptions
from .options import MetricOptions as MetricOptions
from .options import Options as Options
from .options import check_options as check_options
from .registry import METRIC_NAMES as METRIC_NAMES
from .registry import METRIC_SPELLINGS as METRIC_SPELLINGS
from .registry import metric_named as metric_named
from .registry import takes_p as takes_p
