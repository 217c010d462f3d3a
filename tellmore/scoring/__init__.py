"""Text metrics, with signatures, intervals and paired tests. torch is imported only by a metric that needs it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
