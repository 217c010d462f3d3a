"""Generate text about images, and see what that text really does.

Importing the package is quick. It makes its models known to the Auto classes of `transformers`, its metrics to
`evaluate.load` and its data sets to `datasets.load_dataset`, whether those libraries are imported before or after.
"""

from tellmore import hooks
from tellmore.dataset_builders import load_dataset
from tellmore.errors import InputError
from tellmore.metric_modules import load_metric

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "load_dataset", "load_metric"]

hooks.install()
