"""What each metric is, the options that choose one, and the arithmetic that it then needs."""

from ..lazy import attach

# `fastknn --help` needs only the names of the metrics, and does without NumPy.
__getattr__, __dir__, __all__ = attach(__name__)
