"""What each metric is, the options that choose one, and the arithmetic that it then needs.

`options` checks a call's keywords, and finds its metric in the `registry` of the classes in `definitions`.
`arithmetic` fits that metric to a summary of the `values`, and settles the precision of its sums.
"""

from ..lazy import attach

# `fastknn --help` needs only the names of the metrics, and does without NumPy.
__getattr__, __dir__, __all__ = attach(__name__)
