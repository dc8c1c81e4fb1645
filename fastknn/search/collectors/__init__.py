"""What to keep of a search: the top k, the pairs within a radius, or a matrix.

A collector gives each engine a reducer from `kernels/reducers`, and files what that kept under the caller's numbers
of the queries and rows. So a search may be split in any way, and all its pieces go to one collector.
"""

from .base import Collector
from .matrix import MatrixCollector
from .nearest import Found, NearestCollector
from .within import WithinCollector
