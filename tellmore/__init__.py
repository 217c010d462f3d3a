"""Generate text about images, and see what that text really does.

Importing the package is quick. It makes its models known to the Auto classes of `transformers` as soon as that
library is imported, before or after.
"""

from tellmore import hooks
from tellmore.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__"]

hooks.install()
