"""Human evaluation: a rating site, and the analyses of both papers. Each name is imported on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
