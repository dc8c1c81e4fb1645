"""Threads, memory, the machine, checks of arguments, and every block size.

All parallel work goes through `threads.run_tasks`. `machine` tells how many cores and how much memory may be used,
`memory` refuses a result that cannot fit, and `tuning` holds the block sizes and the way for tests to overrule them.
"""

from .arrays import (
    BYTE,
    FLOAT32,
    FLOAT64,
    aligned_empty,
    aligned_zeros,
    for_kernels,
    offsets,
    padded,
    read_only,
    spans,
)
from .checks import (
    check_amount,
    check_choice,
    check_count,
    check_flag,
    check_integer,
    check_real,
    suggest,
    warn_caller,
)
from .files import whole_or_absent
from .machine import thread_count, usable_memory
from .memory import is_affordable, require_memory, reserve_disk
from .progress import Advance, progress_bar, unreported
from .threads import run_ranges, run_tasks, with_scratch
