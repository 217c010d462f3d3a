from .experiment import Grid as Grid
from .experiment import grid as grid
from .experiment import pending_runs as pending_runs
