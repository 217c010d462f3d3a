"""Finds poor alt text in pages, drafts better, has an editor review it, and applies the result."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
