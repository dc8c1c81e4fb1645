"""The names of this package. It is read, not run: see fastknn/lazy.py."""

from .api import read_ratings as read_ratings
from .errors import FileError as FileError
from .errors import FileWarning as FileWarning
from .read import load_ratings as load_ratings
from .side_tables import read_filter as read_filter
from .side_tables import read_lists as read_lists
from .side_tables import read_pairs as read_pairs
from .side_tables import read_titles as read_titles
from .write import write_csv as write_csv
from .write import write_parquet as write_parquet
