"""What each metric is, the options that choose one, and the arithmetic that it then needs."""

import lazy_loader

# `fastknn --help` needs only the names of the metrics, and does without NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
