"""Rating files in, result tables out. Needs the extra ``cli``, which is imported on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
