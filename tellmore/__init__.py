"""Generate text about images, and see what that text really does.

Importing the package is quick. It makes its models known to the Auto classes of `transformers`, its metrics to
`evaluate.load` and its data sets to `datasets.load_dataset`, whether those libraries are imported before or after.
"""

from tellmore.runtime.interrupts import is_command, quiet_interrupts

with quiet_interrupts(is_command()):
    from tellmore.registration import hooks
    from tellmore.registration.dataset_builders import load_dataset
    from tellmore.registration.metric_modules import load_metric
    from tellmore.runtime.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "load_dataset", "load_metric"]

hooks.install()
