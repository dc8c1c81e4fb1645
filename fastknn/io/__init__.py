"""Rating files in, result tables out. Needs the extra ``cli``, which is imported on first use.

`read_ratings` (api.py, read.py) takes these steps:

    1. files.py      Find the files behind some paths.
    2. formats/      Tell each one's format, and split its bytes into a `FileGrid` of cells (grid.py, labels.py).
    3. header.py     Find the table among those cells, and its header.
    4. parts.py      Put the tables of several files below each other.
    5. `fastknn.ratings.tables` reads the ratings, as it does from frames. Lists of items and bare matrices are no
       such tables, and have lists.py and matrix.py.

side_tables.py and titles.py read the tables that go with ratings, write.py writes results, and limits.py holds the
sizes past which a file is refused.
"""

from ..lazy import attach

__getattr__, __dir__, __all__ = attach(__name__)
