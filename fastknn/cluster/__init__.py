"""The same jobs on a Dask cluster, with the same bits. Needs the extra ``cluster``, imported on first use.

scoring.py         `fit`, `recommend` and `predict`
search.py          `kneighbors`, over rows that sources.py fetches in parts
workers.py         The cluster as those see it; serialization.py pickles what travels to it
parts.py           A job cut into numbered parts, which are the same wherever it runs
folder.py          A folder of such parts that any rerun completes; fingerprint.py tells whose they are
"""

from .scoring import fit, predict, recommend
from .search import kneighbors
from .workers import ClusterError

__all__ = ["ClusterError", "fit", "kneighbors", "predict", "recommend"]
