"""Exact nearest neighbours for data with gaps."""

from .lazy import attach

__version__ = "0.3.0"

# The names in exports.py load on first use, so that `fastknn --help` does not wait for Numba.
__getattr__, __dir__, __all__ = attach(__name__)
