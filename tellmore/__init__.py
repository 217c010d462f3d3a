"""Generate text about images, and see what that text really does.

Importing the package is quick. It makes its models known to the Auto classes of `transformers`, and its metrics to
`evaluate.load`, as soon as each library is imported, before or after.
"""

from tellmore import hooks
from tellmore.errors import InputError
from tellmore.metric_modules import load_metric

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "load_metric"]

hooks.install()
