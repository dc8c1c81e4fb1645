"""Drop-ins for scikit-learn, SciPy, pandas and Surprise. Each imports its own library, and no other.

A drop-in gives a call to the kernels only if they are known to give the original's answer, and to save time.
It hands every other call over to the original::

    __main__, patching                 put the drop-ins in place of the originals
    scipy, pandas, sklearn, surprise   the drop-ins
    metrics, inputs                    the metrics and the input for which the answers are known to be the same
    savings                            how much time the kernels would save, judged from the input's shape
    routing                            tries the kernels, and falls back on the original

The search is imported only where a call reaches it, so a program of small calls never waits for Numba.
"""

from .patching import patch, unpatch

__all__ = ["patch", "unpatch"]
