"""Any input as checked dense or compressed rows, with a summary of their values.

`inputs.as_rows` turns arrays, `sparse` matrices and `frames` into the kinds of `matrix`, or leaves a large file
`mapped`. `categories` and `dates` turn other columns into numbers, and `refilling` puts filled values back in their
dtypes. `summary`, `moments` and `bounds` say what the values are like, and `table` is the result of the models.
"""

from .bounds import bounds_from, column_extremes
from .categories import Ranks, has_categories, with_codes, with_codes_of
from .frames import decoded, frame_library
from .inputs import align_columns, as_matrix, check_widths
from .mapped import Mapped, as_rows, is_mapped, part_bytes, part_spans, summarize_rows
from .matrix import ROW_OVERHEAD, Compressed, Dense, Matrix, Outline, stacked
from .moments import prior_from, row_moments
from .summary import Summary, finite, scanned, summarize
from .values import as_floats, convert
